"""What has changed in a local sandbox, read by the host's `find` from outside the agent's reach."""

from __future__ import annotations

import os
import posixpath
import subprocess
from collections import defaultdict
from collections.abc import Sequence

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox.base import WRITABLE, Changes
from terminal_gym.sandbox.local.backstage import LOWER, UNCOVER, UPPER
from terminal_gym.sandbox.local.mounts import IMAGE_ROOT
from terminal_gym.sandbox.local.namespace import Namespace

# The upper layer holds all that was written, and a device for each removal. It does not show what a folder held
# before it was removed and made again, so each of its folders is also listed in the image and as it is now.
_LAYERS = rf"""
{UNCOVER} && cd {UPPER} || exit
children() {{
    find . -type d -print0 |
        {{ cd "$2"; xargs -0 sh -c 'exec find "$@" -mindepth 1 -maxdepth 1 -printf "$0%y%p\0"' "$1"; }}
}}
ended_well() {{ case $? in 0 | 1 | 123) ;; *) exit ;; esac; }}
find . -mindepth 1 ! -type c -printf 'W%y%p\0'; ended_well
children I {LOWER}; ended_well
children N {IMAGE_ROOT}; ended_well
echo -n 'Ed.'
"""
_PLAIN = rf"""
cd /; find {" ".join(f".{folder}" for folder in WRITABLE)} -printf 'W%y%p\0'
[ $? -le 1 ] && echo -n 'Ed.'
"""


def of_overlay(namespace: Namespace) -> Changes:
    found = _listings(namespace, ["unshare", "--mount", "sh", "-c", _LAYERS])
    written, in_image, now = found["W"], found["I"], found["N"]
    # `find` follows a link of the image's where a folder stands now.
    folders = {"/"}
    for path in sorted(in_image):
        if posixpath.dirname(path) not in folders:
            del in_image[path]
        elif in_image[path] == "d":
            folders.add(path)
    return Changes.of(written.keys() - in_image, written.keys() & in_image, in_image.keys() - now)


def of_plain(namespace: Namespace) -> Changes:
    return Changes.of(_listings(namespace, ["sh", "-c", _PLAIN])["W"].keys() - WRITABLE, WRITABLE, ())


def _listings(namespace: Namespace, argv: Sequence[str]) -> dict[str, dict[str, str]]:
    """By a letter for each listing, the type of each path in it."""
    finder = namespace.enter(argv, hidden=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    listings = defaultdict[str, dict[str, str]](dict)
    for entry in os.fsdecode(finder.communicate()[0]).split("\0"):
        listings[entry[:1]][entry[3:]] = entry[1:2]
    namespace.require_alive()
    if "E" not in listings:
        raise SandboxError(f"could not list the sandbox's files: exit {finder.returncode}")
    return listings
