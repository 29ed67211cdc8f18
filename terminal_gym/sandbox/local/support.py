"""Whether the local backend can work on this machine, and the fix if not."""

from __future__ import annotations

import os
import shutil
import sys
from functools import cache
from pathlib import Path

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox.base import Spec
from terminal_gym.sandbox.local import mounts
from terminal_gym.sandbox.local.namespace import ENV, Namespace

_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_UTIL_LINUX = ("mount", "nsenter", "prlimit", "setpriv", "setsid", "unshare")


def problem(spec: Spec) -> str | None:
    if sys.platform != "linux":
        return "bubblewrap runs on Linux only; use backend='docker'"
    if spec.project:
        return f"this task needs Docker Compose, for {', '.join(spec.project.services)}; use backend='docker'"
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed; run `sudo apt-get install bubblewrap`"
    if missing := _missing(_UTIL_LINUX):
        return f"{', '.join(missing)} not found; install util-linux"
    if missing := _missing(spec.tools):
        return f"this task needs {', '.join(missing)} under /usr/bin; install that, as `make setup` does"
    if spec.image and not mounts.supports("--overlay"):
        return (
            "task folders need bubblewrap 0.11 or later, and Ubuntu's LTS releases ship an older one; "
            "put a newer bwrap on PATH (conda-forge has it) or use backend='docker'"
        )
    network = spec.network or spec.switches_network
    if network and not shutil.which("slirp4netns"):
        return "this task has network access, which needs slirp4netns; run `sudo apt-get install slirp4netns`"
    if network and not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        return "this task has network access, which needs /dev/net/tun; run `sudo chmod 666 /dev/net/tun`"
    try:
        _try_once()
    except (SandboxError, OSError) as error:
        return f"{error}. {_namespace_fix()}"
    return None


def _missing(names: tuple[str, ...]) -> list[str]:
    """Those that a sandbox would not find: it sees nothing under /usr/local or a home folder."""
    return [name for name in names if not shutil.which(name, path=ENV["PATH"])]


@cache
def _try_once() -> None:
    Namespace([]).close()


def _namespace_fix() -> str:
    if _APPARMOR.exists() and _APPARMOR.read_text().strip() == "1":
        return (
            "AppArmor restricts user namespaces here, as on Ubuntu 24.04; allow them with "
            "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0` or use backend='docker'"
        )
    return (
        "It needs unprivileged user namespaces: see `sysctl user.max_user_namespaces`, "
        "and in a container its seccomp and /proc options; or use backend='docker'"
    )
