"""A sandbox's files, as far as they differ from its image: taking them out, and laying them into another."""

from __future__ import annotations

import io
import tarfile
from collections.abc import Callable
from dataclasses import dataclass, field

from terminal_gym.errors import InputError, SandboxError
from terminal_gym.sandbox import files
from terminal_gym.sandbox.base import Blocked, Changes, Sandbox

MAX_BYTES = 1 << 30


@dataclass(frozen=True)
class Capture:
    """`archive` is a tar file of all that was written, with its owners, modes and times."""

    changes: Changes = field(repr=False)
    archive: bytes = field(repr=False)

    @classmethod
    def of(cls, sandbox: Sandbox, changes: Changes | None = None) -> Capture:
        """Of all that has changed, or only of `changes`."""
        try:
            changes, archive = changes or sandbox.changes(), io.BytesIO()
        except Blocked as error:
            raise InputError(f"{error}; remove it") from None
        if len(longest := max(changes.written, key=len, default="")) >= files.MAX_PATH:
            raise InputError(f"the path {longest[:60]}... is too long to be copied; remove it")
        with sandbox.pack(changes) as chunks:
            for chunk in chunks:
                archive.write(chunk)
                if archive.tell() > MAX_BYTES:
                    raise InputError(f"the episode's files are over the limit of {MAX_BYTES >> 30} GB; remove some")
        return cls(changes, archive.getvalue())

    def lay_into(self, sandbox: Sandbox, spare: Callable[[str], object] = lambda _: False) -> None:
        """Make the sandbox's files these. `spare` picks, among those written there so far, the ones to leave."""
        present, archive = sandbox.changes(), self.archive
        spared = frozenset(filter(spare, present.written))
        doomed = (self.changes.removed | (present.added - self.changes.written)) - spared
        if spared:
            archive = b"".join(files.rename(iter([archive]), lambda name: None if f"/{name}" in spared else name))
            archive += bytes(1024)
        sandbox.remove(files.outermost(doomed))
        if not sandbox.extract(archive):
            raise SandboxError("could not put a snapshot's files back; is the disk or the memory full?")

    def tree(self, wanted: Callable[[str], bool], max_bytes: int) -> dict[str, files.File]:
        """By absolute path. A larger file is cut to that size and ends in a NUL. Pipes and devices are left out."""
        tree = {}
        with tarfile.open(fileobj=io.BytesIO(self.archive + bytes(1024))) as archive:
            for member in archive:
                if not wanted(path := f"/{member.name}"):
                    continue
                if member.issym():
                    tree[path] = files.File(mode=0o777, link=member.linkname)
                elif member.isdir():
                    tree[path] = files.File(mode=member.mode & 0o7777, folder=True)
                elif content := archive.extractfile(member):
                    data = content.read(max_bytes)
                    tree[path] = files.File(data + b"\0" * bool(content.read(1)), member.mode & 0o7777)
        return tree
