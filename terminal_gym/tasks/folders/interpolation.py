"""Variables in a Compose file. Compose itself would fill them in from all of the host's."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from terminal_gym.tasks.reading import read_text

_VARIABLE = re.compile(r"\$(?:(\$)|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?:(:?)([-+?])((?:[^{}]|\{[^{}]*\})*))?\})")


class Required(Exception):
    """A `${VAR:?}` is not set."""


def fill(data: Any, variables: Mapping[str, str]) -> Any:
    if isinstance(data, dict):
        return {str(key): fill(value, variables) for key, value in data.items()}
    if isinstance(data, list):
        return [fill(item, variables) for item in data]
    if not isinstance(data, str):
        return data if isinstance(data, int | float | None) else str(data)

    def value(match: re.Match[str]) -> str:
        dollar, bare, braced, colon, operator, word = match.groups()
        found = variables.get(bare or braced or "")
        is_set = bool(found) if colon else found is not None
        if operator == "?" and not is_set:
            raise Required(braced)
        if operator == ("+" if is_set else "-"):
            return str(fill(word, variables))
        return dollar or ("" if operator == "+" else found or "")

    return _VARIABLE.sub(value, data)


def read_env_file(path: Path) -> dict[str, str]:
    pairs = re.findall(r"(?m)^[ \t]*(?:export[ \t]+)?([A-Za-z_][\w.]*)[ \t]*=[ \t]*(.*)$", read_text(path))
    quoted = ((name, re.match(r"""(["'])(.*?)\1""", value), value) for name, value in pairs)
    return {name: match[2] if match else value.partition(" #")[0].strip() for name, match, value in quoted}
