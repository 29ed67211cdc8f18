"""Files as plain data, and the tar streams that carry them in and out of a sandbox."""

from __future__ import annotations

import hashlib
import io
import os
import posixpath
import tarfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

#: Every uploaded file gets this time (2024-01-01), so that `ls -l` is the same in every episode.
EPOCH = 1_704_067_200

#: The kernel takes no longer path.
MAX_PATH = 4096

_MAX_ENTRIES = 200_000
_MAX_STREAM = 1 << 30


@dataclass(frozen=True)
class File:
    """A regular file, unless `link` or `folder` is set."""

    data: bytes = b""
    mode: int = 0o644
    link: str | None = None
    folder: bool = False


Tree = Mapping[str, File]


def as_tree(entries: Mapping[str, str | bytes | File], under: str = "") -> dict[str, File]:
    """Turn text and bytes into files. Text that starts with a shebang is executable."""

    def as_file(entry: str | bytes | File) -> File:
        if isinstance(entry, str):
            return File(entry.encode(), 0o755 if entry.startswith("#!") else 0o644)
        return File(entry) if isinstance(entry, bytes) else entry

    return {posixpath.join(under, name): as_file(entry) for name, entry in entries.items()}


def follow(path: str, target: str) -> str:
    """Where a link at `path` leads. Never above the root."""
    return "/" + posixpath.normpath(posixpath.join(posixpath.dirname(path), target)).lstrip("/")


def pack(tree: Tree) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, file in sorted(tree.items()):
            member = tarfile.TarInfo(name.lstrip("/"))
            member.mode, member.mtime, member.size = file.mode, EPOCH, len(file.data)
            if file.link is not None:
                member.type, member.linkname = tarfile.SYMTYPE, file.link
            elif file.folder:
                member.type = tarfile.DIRTYPE
            archive.addfile(member, io.BytesIO(file.data))
    return buffer.getvalue()


def unpack(chunks: Iterator[bytes], max_bytes: int, first_only: bool = False) -> dict[str, File]:
    """Read the archive of one path, which gets the name "". Pipes and devices are passed over."""
    tree: dict[str, File] = {}
    with suppress(tarfile.ReadError), _open(chunks) as archive:
        for count, member in enumerate(archive):
            name = member.name.partition("/")[2]
            if member.issym():
                tree[name] = File(mode=0o777, link=member.linkname)
            elif member.isdir():
                tree[name] = File(mode=member.mode & 0o7777, folder=True)
            elif member.islnk() and (twin := tree.get(member.linkname.partition("/")[2])):
                if len(twin.data) <= max_bytes:
                    tree[name] = twin
            elif member.isreg() and member.size <= max_bytes and (content := archive.extractfile(member)):
                tree[name] = File(content.read(), member.mode & 0o7777)
            max_bytes -= len(tree[name].data) if name in tree else 0
            if first_only or count > _MAX_ENTRIES or member.offset_data + member.size > _MAX_STREAM:
                break
    return tree


def names(chunks: Iterator[bytes], folders: bool = True) -> Iterator[str]:
    with suppress(tarfile.ReadError), _open(chunks) as archive:
        yield from (member.name for member in archive if folders or not member.isdir())


def rename(chunks: Iterator[bytes], to: Callable[[str], str | None], first_only: bool = False) -> Iterator[bytes]:
    """A tar stream with other names, and without its end marker. A member whose name goes to None is left out."""
    with suppress(tarfile.ReadError), _open(chunks) as archive:
        for member in archive:
            if name := to(member.name):
                content = archive.extractfile(member) if member.isreg() else None
                member.name, member.linkname = name, (member.islnk() and to(member.linkname)) or member.linkname
                member.pax_headers = {}
                yield member.tobuf(tarfile.PAX_FORMAT)
                while content and (data := content.read(1 << 20)):
                    yield data
                yield bytes(-member.size % tarfile.BLOCKSIZE * member.isreg())
            if first_only:
                return


def outermost(paths: Iterable[str]) -> list[str]:
    """Those whose folder is not among them."""
    every = set(paths)
    return sorted(path for path in every if posixpath.dirname(path) not in every)


def walk(folder: Path) -> Iterator[Path]:
    """The files and links under a host folder, in a fixed order. Links are not followed."""
    for path in sorted(folder.iterdir()):
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir():
            yield from walk(path)


def empty_folders(folder: Path) -> list[Path]:
    return sorted(Path(path) for path, folders, names in os.walk(folder) if not folders and not names)


def load(path: Path) -> File:
    if path.is_symlink():
        return File(mode=0o777, link=os.readlink(path))
    return File(path.read_bytes(), 0o755 if path.stat().st_mode & 0o100 else 0o644)


def fingerprints(folder: Path) -> dict[str, str]:
    """A hash of each file under a host folder, by relative path."""

    def fingerprint(path: Path) -> str:
        if path.is_symlink():
            return f"-> {os.readlink(path)}"
        with path.open("rb") as content:
            run_bit = "x" if path.stat().st_mode & 0o100 else ""
            return hashlib.file_digest(content, "sha256").hexdigest() + run_bit

    return {path.relative_to(folder).as_posix(): fingerprint(path) for path in walk(folder)}


def _open(chunks: Iterator[bytes]) -> tarfile.TarFile:
    return tarfile.open(fileobj=io.BufferedReader(_Stream(chunks)), mode="r|")


class _Stream(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
