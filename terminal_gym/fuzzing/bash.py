"""Short bash that gives a file a certain content. Whatever goes into it stays text."""

from __future__ import annotations

import operator
import os
import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from itertools import takewhile

from terminal_gym.sandbox.files import File

#: The most that a command carries of a file that it does not change.
MAX_INLINE = 1 << 16

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ud800-\udfff]")


def quote(text: str) -> str:
    """One word, on one line."""
    if not (_CONTROL.search(text) or "\n" in text):
        return shlex.quote(text)
    return f"$'{_escaped(os.fsencode(text))}'"


def printing(data: bytes) -> str:
    escaped = _escaped(data).replace("%", "%%")
    return f"printf {'-- ' * escaped.startswith('-')}'{escaped}'"


def write(path: str, new: bytes, old: bytes | None = None) -> str:
    """The shortest way. With `old`, which the file holds, that may be an edit."""
    path = quote(path)
    ways = [f"{printing(new)} >{path}" if new else f": >{path}"]
    if (
        (text := as_text(new))
        and text.count("\n") > 2
        and text.endswith("\n")
        and not re.search(r"(?m)^(END|solve)$", text)
    ):
        ways.append(f"cat >{path} <<'END'\n{text}END")
        if len(ways[1]) < len(ways[0]) + 20:
            del ways[0]
    if old and new.startswith(old):
        ways.append(f"{printing(new[len(old) :])} >>{path}")
    elif old and new:
        head, tail = _common_ends(old, new)
        middle = printing(new[head : len(new) - tail])
        splice = f"{{ head -c {head} {path}; {middle}; tail -c {tail} {path}; }} >/tmp/edit && cat /tmp/edit >{path}"
        ways += [splice] * (len(new) > 400) + _with_sed(path, as_text(old), text)
    return min(ways, key=len)


def create(path: str, file: File, source: str | None = None) -> str:
    """Whether or not it is there. `source` is a command that prints the content."""
    folder = posixpath.dirname(path)
    before = f"mkdir -p {quote(folder)}; " * (folder not in ("/", "/app", "/root", "/tmp"))
    command = f"{source} >{quote(path)}" if source else write(path, file.data)
    return before + command + f"\nchmod {file.mode:o} {quote(path)}" * (file.mode != 0o644)


def optional(command: str) -> str:
    """One that may fail, in whole or in part, without making its trial void."""
    return f"{command} || :"


def as_text(data: bytes) -> str | None:
    """None unless it can be typed as it is."""
    text = data.decode(errors="surrogateescape")
    return None if _CONTROL.search(text) else text


def _with_sed(path: str, old: str | None, new: str | None) -> list[str]:
    if not (old and new and old.endswith("\n") and new.endswith("\n")):
        return []
    before, after = old.split("\n")[:-1], new.split("\n")[:-1]
    head, tail = _common_ends(before, after)
    last, lines = len(before) - tail, after[head : len(after) - tail]
    span = f"{head + 1},{last}" if last > head + 1 else str(last)
    if not lines:
        return [f"sed -i {span}d {path}"]
    text = "\\n".join(re.sub(r"[\\/&]", r"\\\g<0>", line) for line in lines)
    if last == head:
        return [f"sed -i {shlex.quote(f'{head + 1}s/^/{text}' + chr(92) + 'n/')} {path}"]
    script = f"{head + 1},{last - 1}d; " * (last > head + 1) + f"{last}s/.*/{text}/"
    return [f"sed -i {shlex.quote(script)} {path}"]


def _common_ends(old: Sequence[object], new: Sequence[object]) -> tuple[int, int]:
    def alike(ours: Iterable[object], theirs: Iterable[object]) -> int:
        return sum(takewhile(bool, map(operator.eq, ours, theirs)))

    head = alike(old, new)
    return head, alike(reversed(old[head:]), reversed(new[head:]))


def _escaped(data: bytes) -> str:
    """For printf's format or `$'...'`."""
    names = {10: "\\n", 9: "\\t", 13: "\\r", 92: "\\\\"}
    return "".join(
        names.get(byte) or (chr(byte) if 32 <= byte < 127 and byte != 39 else f"\\{byte:03o}") for byte in data
    )
