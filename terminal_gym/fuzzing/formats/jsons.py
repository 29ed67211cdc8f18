"""JSON, and JSON Lines."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, product
from typing import Any

from terminal_gym.fuzzing.brief import Brief, Cue
from terminal_gym.fuzzing.formats.edits import NUMBER, Cell, Edit, made_up, of_cells, of_records
from terminal_gym.fuzzing.trials import spread

Path = tuple[str | int, ...]
Render = Callable[[Any], bytes]

_FEW_KEYS, _MAX_NODES = 8, 5000


def parse(text: str) -> tuple[Any, Render] | None:
    """An object or a list, and a way to write one as it was written."""
    for is_lines in (False, True):
        with suppress(ValueError, RecursionError):
            value = [json.loads(line) for line in text.splitlines()] if is_lines else json.loads(text)
            if all(isinstance(part, dict | list) for part in (value if is_lines else [value])) and value:
                styles = product((None,) if is_lines else (None, 2, 4), (None, (",", ":")), (True, False))
                renders = [partial(_dump, is_lines, "\n" * text.endswith("\n"), *style) for style in styles]
                return value, next((way for way in renders if way(value).strip() == text.encode().strip()), renders[0])
    return None


def of_value(root: Any, render: Render, brief: Brief) -> Iterator[Edit]:
    def replaced(path: Path, new: Any) -> bytes:
        return render(_replace(root, path, new))

    def retyped(path: Path, old: Any, text: str) -> bytes:
        return replaced(path, text if isinstance(old, str) else float(text) if "." in text else int(text))

    cells, nodes = defaultdict[str, list[Cell]](list), list(islice(_walk(root, (), ""), _MAX_NODES))
    has_one_list = len({shape for _, shape, value in nodes if isinstance(value, list)}) == 1
    for path, shape, value in nodes:
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path) or "."
        keys = tuple(step for step in path if isinstance(step, str))
        key, edits = "".join(keys[-1:]), list[Edit]()
        if isinstance(value, list):
            is_ordered = has_one_list or not key or brief.orders(key)
            edits += (
                e for e in _of_list(value, shape, where, partial(replaced, path)) if is_ordered or e.kind != "swap"
            )
        elif isinstance(value, dict):
            edits += _of_object(value, shape, where, partial(replaced, path), brief)
        elif isinstance(value, bool):
            edits.append(Edit("word", shape, f"{where} is negated", partial(replaced, path, not value), context=key))
        elif value is not None:
            text = f"{value:.12f}".rstrip("0") + "0" if isinstance(value, float) and "e" in repr(value) else str(value)
            if isinstance(value, str) or NUMBER.fullmatch(text):
                cells[shape].append(Cell(text, f"at {where}", key, partial(retyped, path, value), keys))
        yield from (replace(edit, fields=keys + edit.fields) for edit in edits)
    for shape, alike in cells.items():
        yield from of_cells(shape, alike, brief)


def _of_list(items: list[Any], shape: str, where: str, render: Render) -> Iterator[Edit]:
    yield from of_records(shape, items, f"item {{}} of {_braced(where)}", _fields, render)
    if items and (extra := _made_up(items[-1])) != items[-1]:
        yield Edit("add", f"add {shape}", f"an item is added to {where}", partial(render, [*items, extra]))


def _of_object(entries: dict[str, Any], shape: str, where: str, render: Render, brief: Brief) -> Iterator[Edit]:
    for name in spread(list(entries)):
        rest = partial(render, {other: item for other, item in entries.items() if other != name})
        yield Edit("drop", f"keys {shape}", f"{name!r} is dropped from {where}", rest, name, name, fields=(name,))
    names = list(entries)
    if _is_a_table(entries) and entries[names[0]] != entries[names[-1]] and not brief.says(Cue.ROUGHLY):
        first, last = names[0], names[-1]
        mixed = partial(render, entries | {first: entries[last], last: entries[first]})
        what = f"{first!r} and {last!r} exchange their values in {where}"
        yield Edit("mix", f"mix {shape}", what, mixed, f"{entries[first]} {entries[last]}", fields=(first, last))
    if _is_a_table(entries) and not any(map(brief.has, entries)):
        grown = entries | {made_up(last := names[-1]): entries[last]}
        yield Edit("add", f"add {shape}", f"an entry is added to {where}", partial(render, grown), last, fields=(last,))


def respaced(value: Any, text: str) -> bytes:
    """The same value, written in another way."""
    return json.dumps(value, indent=None if text.strip().count("\n") else 2).encode() + b"\n"


def _walk(value: Any, path: Path, shape: str) -> Iterator[tuple[Path, str, Any]]:
    """`shape` is the same for values that play the same part in different records."""
    yield path, shape, value
    if isinstance(value, list):
        for index in sorted(spread(range(len(value)))):
            yield from _walk(value[index], (*path, index), f"{shape}[]")
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _walk(
                item, (*path, name), f"{shape}.{'*' if len(value) > _FEW_KEYS and _is_a_table(value) else name}"
            )


def _is_a_table(value: dict[str, Any]) -> bool:
    return len(value) > 1 and len(set(map(type, value.values()))) == 1


def _replace(value: Any, path: Path, new: Any) -> Any:
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = _replace(value[path[0]], path[1:], new)
    return copy


def _fields(value: Any) -> list[str]:
    return [
        str(field)
        for field in (value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value])
    ]


def _made_up(value: Any) -> Any:
    if isinstance(value, dict | list) and value:
        first = next(iter(value)) if isinstance(value, dict) else 0
        return _replace(value, (first,), _made_up(value[first]))
    return made_up(value) if isinstance(value, str) else value + 7777 if type(value) in (int, float) else value


def _braced(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _dump(
    is_lines: bool, end: str, indent: int | None, separators: tuple[str, str] | None, escape: bool, value: Any
) -> bytes:
    parts = (
        json.dumps(part, indent=indent, separators=separators, ensure_ascii=escape)
        for part in (value if is_lines else [value])
    )
    return ("\n".join(parts) + end * bool(value or not is_lines)).encode(errors="backslashreplace")
