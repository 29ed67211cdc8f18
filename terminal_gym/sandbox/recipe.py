"""What to build an image from, and the name that it is cached under."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox.files import fingerprints

_FROM = re.compile(r"(\s*FROM\s+(?:--\S+\s+)*)(\S+)(\s+AS\s+(\S+))?", re.IGNORECASE)
_HEREDOC = re.compile(r"""(?<!<)<<-?["']?([A-Za-z_]\w*)""")


def base_image() -> str | None:
    """The image that stands in for every Dockerfile's base, if the user named one."""
    return os.environ.get("TERMINAL_GYM_BASE_IMAGE") or None


@dataclass(frozen=True)
class Recipe:
    """A Dockerfile, and its build context if it has one."""

    source: str
    context: Path | None = None
    timeout: float = 600

    @property
    def dockerfile(self) -> str:
        base = base_image()
        return replace_base(self.source, base) if base else self.source

    @property
    def tag(self) -> str:
        """A name that changes whenever the build's inputs do."""
        digest = hashlib.sha256(f"{self.dockerfile}\0{self._context_listing}".encode())
        return f"terminal-gym:{digest.hexdigest()[:24]}"

    @cached_property
    def _context_listing(self) -> str:
        return json.dumps(fingerprints(self.context) if self.context else {})

    def failure(self, log: str) -> SandboxError:
        tail = "\n".join(log.strip().splitlines()[-25:])
        return SandboxError(
            f"could not build the image of {self.context or self.source.splitlines()[0]}:\n{tail}\n"
            "Mend the Dockerfile or, if no registry can be reached, set TERMINAL_GYM_BASE_IMAGE "
            "to an image that this machine has."
        )


def replace_base(dockerfile: str, base: str) -> str:
    """Point each FROM at `base`, except those that name an earlier stage or `scratch`."""
    stages, heredocs, continued = {"scratch"}, list[str](), False
    lines = dockerfile.splitlines()
    for number, line in enumerate(lines):
        if heredocs:
            if line.strip() == heredocs[0]:
                heredocs.pop(0)
        elif line.strip() and not line.lstrip().startswith("#"):
            if not continued and (match := _FROM.match(line)):
                if match[2].lower() not in stages:
                    lines[number] = match[1] + base + line[match.end(2) :]
                stages.add((match[4] or "").lower())
            heredocs = [end for end in _HEREDOC.findall(line) if end in map(str.strip, lines[number:])]
            continued = line.rstrip().endswith("\\")
    return "\n".join(lines) + "\n"


@contextmanager
def exclusive(lock: Path) -> Iterator[None]:
    """Make the threads and processes that want the same image wait for one build."""
    lock.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with lock.open("w") as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
