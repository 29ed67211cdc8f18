"""Which host users stand behind a sandbox's users. Never the host's root."""

from __future__ import annotations

import os
import pwd
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from terminal_gym.errors import SandboxError

_COUNT = 65_536
_UNUSED = 1_500_000_000  # above what useradd and subuid hand out, and below 2**31
_NOBODY = 65_534


@dataclass(frozen=True)
class Identity:
    """The host IDs of a sandbox's root, and the first of those behind its other users, if any."""

    uid: int
    gid: int
    others: tuple[int, int] | None

    def write_maps(self, pid: int) -> None:
        for index, (kind, root) in enumerate((("uid", self.uid), ("gid", self.gid))):
            ranges = [f"0 {root} 1"] + ([f"1 {self.others[index]} {_COUNT - 1}"] if self.others else [])
            if os.geteuid() == 0 or not self.others:
                if kind == "gid" and os.geteuid() != 0:
                    Path(f"/proc/{pid}/setgroups").write_text("deny")
                Path(f"/proc/{pid}/{kind}_map").write_text("\n".join(ranges))
                continue
            argv = [f"new{kind}map", str(pid), *" ".join(ranges).split()]
            done = subprocess.run(argv, capture_output=True, text=True, check=False)
            if done.returncode:
                raise SandboxError(f"{done.stderr.strip()}. Check this user's line in /etc/sub{kind}.")


@cache
def current() -> Identity:
    if os.geteuid() != 0:
        uids, gids = _subordinate("/etc/subuid"), _subordinate("/etc/subgid")
        ranged = uids and gids and shutil.which("newuidmap") and shutil.which("newgidmap")
        return Identity(os.geteuid(), os.getegid(), (uids, gids) if ranged else None)
    for line in Path("/proc/self/uid_map").read_text().splitlines():
        first, _, count = map(int, line.split())
        if first <= _UNUSED and first + count >= _UNUSED + _COUNT:
            return Identity(_UNUSED, _UNUSED, (_UNUSED + 1, _UNUSED + 1))
    return Identity(_NOBODY, _NOBODY, None)  # root of a container that has few IDs


def _subordinate(table: str) -> int:
    """The start of this user's range of subordinate IDs, or 0."""
    with suppress(OSError, KeyError, ValueError):
        names = {str(os.geteuid()), pwd.getpwuid(os.geteuid()).pw_name}
        for line in Path(table).read_text().splitlines():
            name, *numbers = line.split(":")
            if name in names and len(numbers) == 2 and int(numbers[1]) >= _COUNT - 1:
                return int(numbers[0])
    return 0
