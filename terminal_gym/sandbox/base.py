"""What a sandbox is: the protocol that both backends meet."""

from __future__ import annotations

import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, Self

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox import files
from terminal_gym.sandbox.files import File, Tree
from terminal_gym.sandbox.recipe import Recipe

ROWS, COLUMNS = 40, 160
HOSTNAME = "sandbox"
DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

#: All that can be written in a sandbox without an image, besides /dev/shm.
WRITABLE = ("/app", "/root", "/tmp", "/var/tmp")

#: What root needs to install packages and run services. None reaches past the sandbox.
CAPABILITIES = ("chown", "dac_override", "fowner", "fsetid", "kill", "setgid", "setuid", "sys_chroot")

#: Process 1 becomes `cat`, which takes the sandbox with it when its input closes.
#: This comes first: ignoring orphans is enough to reap them.
INIT_PRELUDE = "trap '' CHLD; exec >/dev/null"

#: The programs that composed tasks may rely on.
TOOLS = ("awk", "bash", "git", "gzip", "jq", "less", "make", "ps", "python3", "sqlite3", "tar", "vi")

MAX_OUTPUT = 1 << 20
_MAX_LINKS = 16


def home() -> Path:
    """The folder for cached images and scratch space."""
    cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.environ.get("TERMINAL_GYM_HOME") or Path(cache, "terminal-gym")).expanduser().resolve()


@dataclass(frozen=True)
class Limits:
    memory_mb: int = 2048
    processes: int = 512
    disk_mb: int = 256


@dataclass(frozen=True)
class Spec:
    """What a task asks of its sandbox. Without an image it gets `TOOLS` read-only, and needs `tools`."""

    image: Recipe | None = None
    network: bool = False
    limits: Limits = Limits()
    env: Mapping[str, str] = field(default_factory=dict)
    workdir: str | None = None
    tools: tuple[str, ...] = ()


@dataclass(frozen=True)
class ImageConfig:
    """The settings that a Dockerfile leaves in its image."""

    env: Mapping[str, str] = field(default_factory=lambda: {"PATH": DEFAULT_PATH})
    workdir: str = "/app"
    user: str = "root"
    entrypoint: tuple[str, ...] = ()

    @classmethod
    def from_oci(cls, config: Mapping[str, object]) -> ImageConfig:
        def strings(key: str) -> list[str]:
            value = config.get(key)
            return value if isinstance(value, list) else []

        return cls(
            env={"PATH": DEFAULT_PATH} | dict(pair.partition("=")[::2] for pair in strings("Env")),
            workdir=str(config.get("WorkingDir") or "/"),
            user=str(config.get("User") or "root"),
            entrypoint=tuple(strings("Entrypoint")),
        )


@dataclass(frozen=True)
class Result:
    """How a script ended. `output` is the last megabyte of stdout and stderr together."""

    exit_code: int
    output: str
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out


class Terminal(Protocol):
    """Our end of a pty, with a process on the other."""

    def fileno(self) -> int: ...

    def resize(self, rows: int, columns: int) -> None: ...

    def has_ended(self) -> bool: ...

    def exit_code(self) -> int:
        """Wait briefly for the process to end, and else count it as killed."""

    def close(self) -> None:
        """Hang up. Safe to repeat, and after the sandbox has closed."""


Descriptor = Literal["terminal", "channel", "file"]


class Processes(Protocol):
    """A sandbox's /proc. Whatever has vanished or is forbidden reads as absent."""

    def read(self, *patterns: str) -> dict[str, str]:
        """The files that match these globs, by their path under /proc."""

    def memory(self, pid: int, address: int, size: int) -> bytes: ...

    def descriptors(self, pid: int, pts: int) -> dict[int, Descriptor]:
        """What a process has open: /dev/pts/`pts`, a pipe or socket, or something else."""


class Sandbox(ABC):
    """A live sandbox. It dies on `close`, and with the process that made it.

    The agent cannot end it, so every method raises `SandboxError` once it is gone.
    """

    processes: Processes

    def __init__(self, spec: Spec, config: ImageConfig) -> None:
        self.spec = spec
        self.config = config
        self.workdir = spec.workdir or config.workdir
        self.env = {"LANG": "C.UTF-8", **config.env, **spec.env}

    @abstractmethod
    def spawn(self, argv: Sequence[str], *, user: str | None, env: Mapping[str, str]) -> Terminal:
        """Start a process on a new pty, in the root directory."""

    @abstractmethod
    def run(
        self,
        script: str,
        *,
        user: str | None = "root",
        env: Mapping[str, str] | None = None,
        timeout: float = 60,
    ) -> Result:
        """Run a bash script in the working directory, without a terminal. `None` is the image's user."""

    @abstractmethod
    def upload(self, tree: Tree) -> bool:
        """Write files, given by absolute path. False if what is in the sandbox stood in the way."""

    @abstractmethod
    def _archive(self, path: str) -> AbstractContextManager[Iterator[bytes]]:
        """A tar stream of `path`, made by no program that the agent can alter. Empty if absent."""

    @abstractmethod
    def require_alive(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """End every process and free everything. Safe to repeat."""

    def download(self, path: str, max_bytes: int = 64 << 20) -> Tree:
        """Everything under a folder, by relative path. What does not fit is left out."""
        return {name: file for name, file in self._fetch(path, max_bytes).items() if name}

    def read(self, path: str, max_bytes: int = 1 << 20) -> bytes | None:
        """A regular file's content, or None if there is no such file within the size."""
        file = self._fetch(path, max_bytes, first_only=True).get("")
        return None if file is None or file.folder else file.data

    def require(self, script: str, purpose: str, *, user: str | None = "root") -> str:
        """Run a script of ours whose failure is a fault."""
        result = self.run(script, user=user)
        if not result.ok:
            raise SandboxError(f"could not {purpose} (exit {result.exit_code}): {result.output[-2000:]}")
        return result.output

    def _in_workdir(self, script: str) -> str:
        return f"cd -- {shlex.quote(self.workdir)} 2>/dev/null\n{script}"

    def _fetch(self, path: str, max_bytes: int, first_only: bool = False) -> dict[str, File]:
        for _ in range(_MAX_LINKS):
            with self._archive(path) as chunks:
                tree = files.unpack(chunks, max_bytes, first_only)
            top = tree.get("")
            if top is None or top.link is None:
                return tree
            path = files.follow(path, top.link)
        return {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
