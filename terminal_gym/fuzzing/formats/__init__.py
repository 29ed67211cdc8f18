"""Wrong versions of a file, made with knowledge of its format. Each module here knows one."""

from __future__ import annotations

import gzip
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum, auto

from terminal_gym.fuzzing.brief import Brief
from terminal_gym.fuzzing.formats import archives, code, jsons, text
from terminal_gym.fuzzing.formats.edits import Edit

_CODE = re.compile(
    r".*\.(py|sh|bash|awk|sed|jq|sql|[cm]?js|ts|rb|pl|php|c|h|cc|cpp|go|rs|java|R|lua|scm|vim|mk)$|.*/Makefile$"
)
_SETTINGS = re.compile(
    r"/etc/|.*/(\.[^/]*|crontab|Dockerfile|config)$|.*\.(conf|cfg|ini|toml|ya?ml|env|properties|service|xml|html?|md|rst|tex)$"
    r"|.*\.(dot|gv|ics|svg)$|.*/etc/|.*[_-](config|conf|settings)$"
)
_MAX_TEXT = 1 << 20


class Genre(Enum):
    DATA = auto()  # every record and value is part of the answer
    SETTINGS = auto()  # configuration or prose, which can be worded in many ways
    CODE = auto()
    DATABASE = auto()
    BINARY = auto()


def genre(path: str, data: bytes) -> Genre:
    if data.startswith(b"SQLite format 3\0"):
        return Genre.DATABASE
    if (content := decoded(data)) is None:
        return Genre.BINARY
    if _CODE.match(path) or content.startswith("#!"):
        return Genre.CODE
    if jsons.parse(content) or path.endswith((".csv", ".tsv")):
        return Genre.DATA
    if len(re.findall(r"[\\()\[\]{}|*+?^]", content)) > len(content) / 6 + 2:  # a regular expression, most likely
        return Genre.CODE
    return Genre.SETTINGS if _SETTINGS.match(path) else Genre.DATA


def language(path: str, data: bytes) -> str | None:
    """One of the two in which the fuzzer can write a program."""
    first = data.partition(b"\n")[0] if data.startswith(b"#!") else b""
    if path.endswith(".py") or b"python" in first:
        return "python"
    return "shell" if path.endswith((".sh", ".bash")) or first.endswith(b"sh") or data.startswith(b"\x7fELF") else None


def decoded(data: bytes) -> str | None:
    try:
        return None if b"\0" in data or len(data) > _MAX_TEXT else data.decode()
    except UnicodeDecodeError:
        return None


def edits(path: str, data: bytes, before: bytes, brief: Brief) -> Iterator[Edit]:
    """`before` is what the file held before the solution changed it."""
    kind, content, old = genre(path, data), decoded(data) or "", decoded(before) or ""
    if kind is Genre.BINARY:
        yield from _of_binary(path, data, brief)
    elif kind is Genre.CODE:
        yield from code.of_source(content, old, language(path, data) == "shell" or "Makefile" in path, brief)
    elif kind is Genre.SETTINGS:
        yield from text.of_settings(content, old, brief)
    elif parsed := jsons.parse(content):
        yield from jsons.of_value(*parsed, brief)
    elif table := text.as_table(content, path):
        yield from text.of_table(*table, brief)
    elif content.strip():
        yield from text.of_lines(content, brief)


def _of_binary(path: str, data: bytes, brief: Brief) -> Iterator[Edit]:
    if parsed := archives.parse(data):
        yield from archives.of_members(*parsed)
    elif (content := archives.gunzipped(data)) and decoded(content):
        for edit in edits(posixpath.splitext(path)[0], content, b"", brief):
            yield replace(edit, make=_gzipped(edit.make), twin=edit.twin and _gzipped(edit.twin))


def _gzipped(make: Callable[[], bytes]) -> Callable[[], bytes]:
    return lambda: gzip.compress(make(), mtime=0)
