"""The changes that make sense in any format: to a value, and to a list of records."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import TypeVar

from terminal_gym.fuzzing.brief import Brief, Cue
from terminal_gym.fuzzing.trials import spread

T = TypeVar("T")

NUMBER = re.compile(r"-?\d{1,30}(?:\.\d{1,30})?")


@dataclass(frozen=True)
class Edit:
    """A wrong content for a file. Edits with the same `place` are one family. `subject` is the text that changes,
    `context` what stands around it, `twin` another change of the same thing, and `fields` its keys or its column."""

    kind: str
    place: str
    description: str
    make: Callable[[], bytes]
    subject: str = ""
    context: str = ""
    twin: Callable[[], bytes] | None = None
    fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cell:
    """One value of a document. `replace` gives the whole document with another text in its place."""

    text: str
    where: str
    context: str
    replace: Callable[[str], bytes]
    fields: tuple[str, ...] = ()


def of_cells(place: str, cells: Sequence[Cell], brief: Brief) -> Iterator[Edit]:
    """The first few edits differ both in the cell and in the way, so that a few trials cover both."""
    chosen = [(cell, ways) for cell in spread(cells) if (ways := other_values(cell.text, brief))]
    for turn in range(3):
        for index, (cell, ways) in enumerate(chosen):
            if turn < len(ways):
                new, twin = ways[(index + turn) % len(ways)]
                yield Edit(
                    "number" if NUMBER.fullmatch(cell.text) else "word",
                    place,
                    f"{cell.text[-40:]!r} becomes {new[-40:]!r} {cell.where}",
                    partial(cell.replace, new),
                    cell.text,
                    cell.context,
                    partial(cell.replace, twin),
                    cell.fields,
                )


def other_values(text: str, brief: Brief) -> list[tuple[str, str]]:
    """Pairs of wrong values: for a number a near miss, a larger one that holds its digits, and a smaller one."""
    if not NUMBER.fullmatch(text):
        if (last := max((match.start() for match in re.finditer(r"[A-Za-z0-9]", text)), default=None)) is None:
            return []
        letters = "47" if text[last].isdigit() else "QZ" if text[last].isupper() else "qz"
        first, second = [*(letter for letter in letters if letter != text[last]), "1" if letters == "47" else "x"][:2]
        swapped = (f"{text[:last]}{first}{text[last + 1 :]}", f"{text[:last]}{second}{text[last + 1 :]}")
        return [swapped, (f"{text}x", f"{text}yy")]
    value, places = Decimal(text), len(text.partition(".")[2])
    sign, digits = "-" * text.startswith("-"), text.lstrip("-")
    larger = [f"{sign}{digit}{digits}" if places or not value else f"{text}{digit}" for digit in "79"]
    smaller = [value / share if abs(value) > 8 else value - share - 5 for share in (3, 5)]
    ways = [(larger[0], larger[1]), (f"{smaller[0]:.{places}f}", f"{smaller[1]:.{places}f}")]
    if (stated := brief.tolerance(float(value))) is not None:
        step = max(Decimal(f"{4 * stated:f}"), Decimal(2).scaleb(-places))
        ways = [way for way in ways if abs(Decimal(way[0]) - value) > step]
    elif brief.says(Cue.ROUGHLY):
        return ways
    elif places > 2 or (places and not re.search("decimal|cents", brief.text)):
        step = max(abs(value) / 20, Decimal(20).scaleb(-places))
    else:
        step = Decimal(20 if places else 1).scaleb(-places)
    return [(f"{value + step:.{places}f}", f"{value - step:.{places}f}"), *ways]


def of_records(
    place: str, records: Sequence[T], noun: str, fields: Callable[[T], list[str]], render: Callable[[list[T]], bytes]
) -> Iterator[Edit]:
    """`noun` has a {} for the record's number."""

    def edit(kind: str, what: str, index: int, count: int, *new: T) -> Edit:
        def make() -> bytes:
            return render([*records[:index], *new, *records[index + count :]])

        text = " ".join(fields(records[index]))
        return Edit(kind, f"{kind} {place}", f"{noun.format(index + 1)} {what}", make, text, text)

    filled = [index for index, record in enumerate(records) if any(fields(record))]
    for index in spread(filled):
        yield edit("drop", "is dropped", index, 1)
    for index in spread(filled)[:3]:
        yield edit("repeat", "is repeated", index, 1, records[index], records[index])
    for index in spread(_unambiguous_swaps([fields(record) for record in records])):
        yield edit("swap", "changes places with the next", index, 2, records[index + 1], records[index])


def _unambiguous_swaps(rows: list[list[str]]) -> list[int]:
    """Records that tie in what they are sorted by may come in either order."""
    columns = [
        [float(cell) if NUMBER.fullmatch(cell) else cell for cell in column] for column in zip(*rows, strict=False)
    ]
    uniform = [column for column in columns if len(set(map(type, column))) == 1 and len(set(column)) > 1]
    keys = [column for column in uniform if column in (sorted(column), sorted(column, reverse=True))]
    return [
        index
        for index in range(len(rows) - 1)
        if rows[index] != rows[index + 1] and all(key[index] != key[index + 1] for key in keys)
    ]


def made_up(text: str) -> str:
    """A record of the same shape, about something that is not in the data."""
    changed = re.sub(r"[A-Za-z]{2,}", lambda word: "ZQ" if word[0].isupper() else "zq", text, count=1)
    return changed if changed != text else re.sub(r"\d+(?=\D*$)", lambda digits: f"{digits[0]}77", text, count=1)
