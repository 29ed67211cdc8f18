"""The folder of cached images and bundles, and the locks that let many workers share it."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def home() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.environ.get("TERMINAL_GYM_HOME") or Path(cache, "terminal-gym")).expanduser().resolve()


def folder(name: str) -> Path:
    """A folder of the cache, closed to other users."""
    (home() / name).mkdir(parents=True, exist_ok=True, mode=0o700)
    return home() / name


def bundle(key: str, variant: str) -> Path:
    """Where to keep a bundle: the tar file of one folder, for a verifier. It is pruned with `key`."""
    return folder("bundles") / f"{key}+{variant}.tar"


@contextmanager
def exclusive(lock: Path) -> Iterator[None]:
    """Make the threads and processes that want the same thing wait for the one that makes it."""
    with lock.open("a") as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield


@contextmanager
def in_use(key: str, source: str) -> Iterator[None]:
    """Keep all that is cached under `key` from being pruned. The file says what it is, and when it was last used."""
    with (folder("images") / f"{key}.use").open("ab") as handle:
        fcntl.flock(handle, fcntl.LOCK_SH)
        if not os.fstat(handle.fileno()).st_size:
            os.write(handle.fileno(), os.fsencode(source) + b"\0")
        os.utime(handle.fileno())
        yield
