"""Variables in a Compose file. Compose itself would fill them in from all of the host's."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from terminal_gym.tasks.reading import read_text

_VARIABLE = re.compile(r"\$(?:(\$)|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?:\}|(:?)([-+?])))", re.ASCII)


class Required(Exception):
    """A `${VAR:?}` is not set."""


def fill(data: Any, variables: Mapping[str, str]) -> Any:
    if isinstance(data, dict):
        return {_checked(str(key)): fill(value, variables) for key, value in data.items()}
    if isinstance(data, list):
        return [fill(item, variables) for item in data]
    if not isinstance(data, str):
        return data if isinstance(data, int | float | None) else str(data)
    return _checked(_expand(data, 0, len(data), _closing_braces(data), variables))


def read_env_file(path: Path) -> dict[str, str]:
    pairs = re.findall(r"(?m)^[ \t]*(?:export[ \t]+)?([A-Za-z_][\w.]*)[ \t]*=[ \t]*(.*)$", read_text(path))
    quoted = ((name, re.match(r"""(["'])(.*?)\1""", value), value) for name, value in pairs)
    return {name: match[2] if match else value.partition(" #")[0].strip() for name, match, value in quoted}


def _expand(text: str, at: int, end: int, closing: Mapping[int, int], variables: Mapping[str, str]) -> str:
    """The word after an operator may hold variables in turn, which count only if that word is used."""
    pieces = []
    while match := _VARIABLE.search(text, at, end):
        dollar, bare, braced, colon, operator = match.groups()
        pieces.append(text[at : match.start()])
        at = match.end()
        found = variables.get(bare or braced or "")
        if not operator:
            pieces.append(dollar or found or "")
        elif (close := closing.get(match.start() + 1)) is None:
            pieces.append(match[0])
        else:
            is_set = bool(found) if colon else found is not None
            if operator == "?" and not is_set:
                raise Required(braced)
            uses_word = operator == ("+" if is_set else "-")
            pieces.append(_expand(text, at, close, closing, variables) if uses_word else found or "")
            at = close + 1
    return "".join(pieces) + text[at:end]


def _closing_braces(text: str) -> dict[int, int]:
    """Where each brace is closed, by where it opens."""
    closing, opened = {}, []
    for brace in re.finditer("[{}]", text):
        if brace[0] == "{":
            opened.append(brace.start())
        elif opened:
            closing[opened.pop()] = brace.start()
    return closing


def _checked(text: str) -> str:
    if found := re.search(r"[\0\ud800-\udfff]", text):
        raise ValueError(f"no container can be given the character {found[0]!r}")
    return text
