"""Files of a task folder that are copied into its sandbox, mended if Windows saved them."""

from __future__ import annotations

import codecs
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec

from terminal_gym.errors import InputError
from terminal_gym.sandbox import files
from terminal_gym.sandbox.files import File
from terminal_gym.tasks.reading import read_text

_IGNORE = ".harborignore"
_MAX_BYTES, _MAX_FILES = 512 << 20, 100_000
_MAX_TEXT = 1 << 20
_SHELL = re.compile(rb"(\xef\xbb\xbf)?#!.*\b(ba|da)?sh\b")


@dataclass(frozen=True)
class Payload:
    """`paths` are the host's files and folders, by the name that each gets. They are read when asked for."""

    paths: Mapping[str, Path] = field(default_factory=dict)

    @classmethod
    def of(cls, *folders: Path, loose: Mapping[str, Path] | None = None) -> Payload:
        """Each folder is laid over the one before, and `loose` over all. Links are followed."""
        paths, size = dict[str, Path](), 0
        for folder in filter(Path.is_dir, folders):
            for count, path in enumerate(_walk(folder, (), ())):
                paths[path.relative_to(folder).as_posix()] = path
                size += path.stat().st_size if path.is_file() else 0
                if size > _MAX_BYTES or count > _MAX_FILES:
                    raise InputError(
                        f"{folder} is over the limit of {_MAX_BYTES >> 20} MB or {_MAX_FILES:,} files; "
                        "move data into the image"
                    )
        return cls(paths | dict(loose or {}))

    def __contains__(self, name: str) -> bool:
        return name in self.paths and self.paths[name].is_file()

    def tree(self, entry: str = "") -> dict[str, File]:
        """`entry` and shell scripts are mended. If Windows saved `entry`, so is whatever has a shebang."""
        try:
            tree = {name: _load(path) for name, path in self.paths.items()}
        except OSError as error:
            raise InputError(f"{error.filename} cannot be read: {error.strerror}") from None
        windows = entry in tree and is_from_windows(tree[entry].data)
        for name, file in tree.items():
            named = name == entry or name.endswith((".sh", ".bash"))
            if (named or has_shebang(file.data)) and not file.folder:
                tree[name] = replace(file, data=mend(file.data) if named or windows else file.data, mode=0o755)
        return tree

    @cached_property
    def texts(self) -> dict[str, str]:
        """The small files that hold text."""
        small = {name: path for name, path in self.paths.items() if name in self and path.stat().st_size < _MAX_TEXT}
        found = ((name, mend(path.read_bytes())) for name, path in small.items())
        return {name: data.decode(errors="replace") for name, data in found if b"\0" not in data}

    def shell_text(self, entry: str) -> str:
        """All that its shell scripts say, without comment lines."""
        scripts = (
            text
            for name, text in self.texts.items()
            if name == entry or name.endswith((".sh", ".bash")) or _SHELL.match(text[:200].encode())
        )
        return re.sub(r"(?m)^\s*#.*$", "", "\n".join(scripts)).replace("\\\n", " ")

    @cached_property
    def digest(self) -> str:
        """Of the texts, and the sizes of the rest."""
        sizes = {name: path.stat().st_size for name, path in self.paths.items() if name in self}
        return hashlib.sha256(ascii((self.texts, sizes)).encode()).hexdigest()


def has_shebang(data: bytes) -> bool:
    return data.removeprefix(codecs.BOM_UTF8).startswith(b"#!")


def is_from_windows(data: bytes) -> bool:
    return data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE)) or data.partition(b"\n")[0].endswith(b"\r")


def mend(data: bytes) -> bytes:
    """Without a byte-order mark or CRLF. A script that carries binary data is left alone."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", errors="replace").encode()
    return data if b"\0" in data else data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def _load(path: Path) -> File:
    return File(mode=0o755, folder=True) if path.is_dir() else files.load(path.resolve() if path.exists() else path)


def _walk(folder: Path, rules: Sequence[tuple[Path, GitIgnoreSpec]], above: Sequence[Path]) -> Iterator[Path]:
    if folder.resolve() in above:
        raise InputError(f"{folder} is a link to a folder that holds it; remove the link")
    if (folder / _IGNORE).is_file():
        try:
            rules = (*rules, (folder, GitIgnoreSpec.from_lines(read_text(folder / _IGNORE).splitlines())))
        except ValueError as error:
            raise InputError(f"{folder / _IGNORE}: {error}; correct that pattern") from None
    for path in sorted(folder.iterdir()):
        matches = (spec.check_file(f"{path.relative_to(base)}{'/' * path.is_dir()}").include for base, spec in rules)
        ignored = [False, *(match for match in matches if match is not None)][-1]
        if not ignored and path.name != _IGNORE and (path.is_file() or path.is_dir() or path.is_symlink()):
            yield path
            if path.is_dir():
                yield from _walk(path, rules, (*above, folder.resolve()))
