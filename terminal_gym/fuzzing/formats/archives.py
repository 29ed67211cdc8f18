"""tar and zip files, read in memory as plain data."""

from __future__ import annotations

import copy
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from terminal_gym.fuzzing.formats.edits import Edit
from terminal_gym.fuzzing.trials import spread

Members = dict[str, bytes]

_MAX_BYTES, _MAX_MEMBERS = 16 << 20, 2000
_COMPRESSIONS = {b"\x1f\x8b": "gz", b"BZ": "bz2", b"\xfd7": "xz"}
_UNREADABLE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
)


def parse(data: bytes) -> tuple[Members, Callable[[Members], bytes]] | None:
    """The regular files, and a way to pack others as these were packed."""
    with suppress(*_UNREADABLE):
        return _zip(data) if data.startswith(b"PK") else _tar(data)
    return None


def gunzipped(data: bytes) -> bytes | None:
    with suppress(zlib.error):
        stream = zlib.decompressobj(wbits=31)
        content = stream.decompress(data, _MAX_BYTES)
        return content if stream.eof else None
    return None


def of_members(members: Members, pack: Callable[[Members], bytes]) -> Iterator[Edit]:
    for name in spread(list(members)):
        rest = {other: data for other, data in members.items() if other != name}
        yield Edit("drop", "drop", f"{name} is left out", partial(pack, rest))
        if (content := members[name]).strip():
            altered = re.sub(rb"[^\s](?=\s*\Z)", lambda last: b"7" if last[0] != b"7" else b"4", content[-200:])
            yield Edit("member", "empty", f"{name} is emptied", partial(pack, members | {name: b""}))
            yield Edit(
                "member", "alter", f"{name} is altered", partial(pack, members | {name: content[:-200] + altered})
            )
    extra = re.sub(r"[^/]*$", "stray.bin", list(members)[-1], count=1)
    yield Edit("extra", "extra", f"{extra} is packed as well", partial(pack, members | {extra: b"stray\n"}))


def _tar(data: bytes) -> tuple[Members, Callable[[Members], bytes]] | None:
    entries, members, size = list[tarfile.TarInfo](), {}, 0
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        for entry in archive:
            if (size := size + entry.size) > _MAX_BYTES or len(entries) > _MAX_MEMBERS:
                return None
            entries.append(entry)
            if entry.isreg() and (content := archive.extractfile(entry)):
                members[entry.name] = content.read()

    def pack(wanted: Members) -> bytes:
        output = io.BytesIO()
        mode = f"w:{_COMPRESSIONS.get(data[:2], '')}"
        with tarfile.open(fileobj=output, mode=mode, format=tarfile.GNU_FORMAT) as archive:  # type: ignore[call-overload]
            for entry in map(copy.copy, [*entries, *(tarfile.TarInfo(name) for name in wanted if name not in members)]):
                if entry.name in wanted or not entry.isreg():
                    entry.size = len(wanted.get(entry.name, b""))
                    archive.addfile(entry, io.BytesIO(wanted.get(entry.name, b"")))
        return output.getvalue()

    return (members, pack) if members else None


def _zip(data: bytes) -> tuple[Members, Callable[[Members], bytes]] | None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = {entry.filename: entry for entry in islice(archive.infolist(), _MAX_MEMBERS + 1)}
        if len(entries) > _MAX_MEMBERS or sum(entry.file_size for entry in entries.values()) > _MAX_BYTES:
            return None
        members = {name: archive.read(name) for name, entry in entries.items() if not entry.is_dir()}

    def pack(wanted: Members) -> bytes:
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as archive:
            for name in dict.fromkeys([*entries, *wanted]):
                if name in wanted or name not in members:
                    archive.writestr(copy.copy(entries.get(name) or zipfile.ZipInfo(name)), wanted.get(name, b""))
        return output.getvalue()

    # A spreadsheet or a wheel is a zip file too, but most of its members mean nothing to the task.
    is_document = any(name.startswith(("[Content_Types]", "META-INF/")) or ".dist-info/" in name for name in members)
    return (members, pack) if members and not is_document else None
