"""What a sandbox sees of the host: its programs, read-only, and nothing private."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from terminal_gym.sandbox.base import HOSTNAME, WRITABLE, Limits

#: Where an image is mounted. Commands are chrooted into it; our own tools stay outside.
IMAGE_ROOT = "/sandbox"

HOSTS = f"127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n"
ETC = {
    "/etc/passwd": "root:x:0:0:root:/root:/bin/bash\nnobody:x:65534:65534:nobody:/:/bin/false\n",
    "/etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "/etc/hosts": HOSTS,
}

_PUBLIC = ("/etc/alternatives", "/etc/ld.so.cache", "/etc/terminfo")
_TOP = ("/bin", "/sbin", "/lib", "/lib32", "/lib64")


@cache
def supports(flag: str) -> bool:
    """Whether the installed bubblewrap has a flag."""
    argv = [shutil.which("bwrap") or "bwrap", "--help"]
    return f"{flag} " in subprocess.run(argv, capture_output=True, text=True, check=False).stdout


def host_programs() -> list[str]:
    arguments = ["--ro-bind", "/usr", "/usr"]
    for path in _TOP:
        if os.path.islink(path):
            arguments += ["--symlink", os.readlink(path), path]
        elif os.path.isdir(path):
            arguments += ["--ro-bind", path, path]
    for path in _PUBLIC:
        arguments += ["--ro-bind-try", path, path]
    for path in masked():
        arguments += ["--tmpfs", path, "--remount-ro", path]
    return arguments


@cache
def masked() -> list[str]:
    """The folders under /usr that may hold this package, its tasks or the user's own work."""
    usr = Path("/usr")
    package = Path(__file__).resolve().parents[2]
    found = {usr / "local", usr / "src", package, Path(sys.prefix).resolve()}
    found |= set(usr.glob("lib*/python3*/*-packages/terminal_gym*"))
    if (package.parent / "evolved_envs").is_dir():
        found.add(package.parent)
    system = {usr / name for name in ("bin", "sbin", "lib", "lib64", "share")}
    hidden = {path for path in found - system if usr in path.parents and path.is_dir()}
    return sorted(str(path) for path in hidden if hidden.isdisjoint(path.parents))


def devices(root: str = "") -> list[str]:
    dev = f"{root}/dev"
    return ["--proc", f"{root}/proc", "--dev", dev, *_tmpfs(f"{dev}/shm", 64), "--remount-ro", dev]


def writable_folders(limits: Limits) -> list[str]:
    return [argument for path in WRITABLE for argument in _tmpfs(path, limits.disk_mb)]


def _tmpfs(path: str, megabytes: int) -> list[str]:
    size = ["--size", str(megabytes << 20)] if supports("--size") else []
    return [*size, "--perms", "0700" if path == "/root" else "1777", "--tmpfs", path]
