"""Lines of text, and tables."""

from __future__ import annotations

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from terminal_gym.fuzzing.brief import Brief, Cue
from terminal_gym.fuzzing.formats.edits import Cell, Edit, made_up, of_cells, of_records
from terminal_gym.fuzzing.trials import spread

_TOKEN = re.compile(r"(?<![\w.-])-?\d+(?:\.\d+)?(?![\w-]|\.\d)|\w(?:[\w.@/-]*\w)?")
_COMMENT = re.compile(r"\s*(#|//|;|--|$)")
_FEW_LINES, _MAX_COLUMNS = 8, 12


def of_lines(text: str, brief: Brief) -> Iterator[Edit]:
    lines = text.removesuffix("\n").split("\n")
    render = partial(_joined, "\n" * text.endswith("\n"))
    if len(lines) > 1:
        yield from of_records("lines", lines, "line {}", _TOKEN.findall, render)
    if (extra := made_up(lines[-1])) != lines[-1]:
        yield Edit(
            "add", "add", f"a line {extra[:60]!r} is added", partial(render, [*lines, extra]), lines[-1], lines[-1]
        )
    yield from _of_tokens(lines, range(len(lines)), render, brief)


def of_settings(text: str, before: str, brief: Brief) -> Iterator[Edit]:
    """A file in which the lines do not stand for records. Only what the solution wrote is varied, and apart from that,
    the rest is damaged."""
    lines, old = text.removesuffix("\n").split("\n"), set(before.split("\n"))
    render = partial(_joined, "\n" * text.endswith("\n"))
    settings = [index for index, line in enumerate(lines) if not _COMMENT.match(line)]
    written = [index for index in settings if lines[index] not in old]
    yield from _of_tokens(lines, written, render, brief)
    for kind, indexes in (("drop", written), ("damage", [index for index in settings if lines[index] in old])):
        for index in spread([index for index in indexes if _TOKEN.search(lines[index])]):
            rest = [*lines[:index], *lines[index + 1 :]]
            yield Edit(kind, kind, f"line {index + 1} is dropped", partial(render, rest), lines[index], lines[index])
    if len(settings) > len(written) + 1:
        kept = [line for index, line in enumerate(lines) if index in written or line.startswith("[")]
        yield Edit("wipe", "wipe", "all that the solution did not write is dropped", partial(render, kept))


def as_table(text: str, name: str) -> tuple[list[list[str]], Callable[[list[list[str]]], bytes]] | None:
    """The rows, and a way to write them as they were written."""
    if not name.endswith((".csv", ".tsv")):
        return None
    delimiter, ending = max(",\t;|", key=text.partition("\n")[0].count), "\r\n" if "\r\n" in text else "\n"

    def render(rows: list[list[str]]) -> bytes:
        output = io.StringIO()
        csv.writer(output, delimiter=delimiter, lineterminator=ending).writerows(rows)
        return output.getvalue().encode()

    try:
        rows = [row for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) if row]
    except csv.Error:
        return None
    return (rows, render) if len(rows) > 1 else None


def of_table(rows: list[list[str]], render: Callable[[list[list[str]]], bytes], brief: Brief) -> Iterator[Edit]:
    def replaced(row: int, column: int, text: str) -> bytes:
        return render([*rows[:row], [*rows[row][:column], text, *rows[row][column + 1 :]], *rows[row + 1 :]])

    def cell(row: int, column: int) -> Cell:
        where = f"in line {row + 1}, column {column + 1}"
        name = rows[0][column]
        return Cell(rows[row][column], where, name, partial(replaced, row, column), (name,) * top)

    top = int(not any(re.search(r"^\W*\d", name) for name in rows[0]))
    yield from of_records("rows", rows[top:], "row {}", list, lambda records: render([*rows[:top], *records]))
    extra = [made_up(rows[-1][0]), *rows[-1][1:]]
    yield Edit("add", "add", f"a row {extra[0][:40]!r} is added", partial(render, [*rows, extra]))
    first, last = rows[top], rows[-1]
    if first[-1] != last[-1] and first[:-1] != last[:-1] and not brief.says(Cue.ROUGHLY):
        mixed = [*rows[:top], [*first[:-1], last[-1]], *rows[top + 1 : -1], [*last[:-1], first[-1]]]
        what, values = "the first and the last row exchange their last values", f"{first[-1]} {last[-1]}"
        yield Edit("mix", "mix", what, partial(render, mixed), values, fields=(rows[0][-1],) * top)
    for column in range(min(len(rows[0]), _MAX_COLUMNS)):
        cells = [cell(row, column) for row in sorted(spread(range(top, len(rows)))) if column < len(rows[row])]
        yield from of_cells(f"column {column}", cells, brief)
    yield from of_cells(
        "header", [cell(0, column) for column, name in enumerate(rows[0]) if top and brief.has(name)], brief
    )


def _of_tokens(
    lines: list[str], indexes: Sequence[int], render: Callable[[list[str]], bytes], brief: Brief
) -> Iterator[Edit]:
    """In a short file each line is a fact of its own. In a long one, the words at one place form a column."""

    def replaced(index: int, token: re.Match[str], text: str) -> bytes:
        line = lines[index]
        return render([*lines[:index], f"{line[: token.start()]}{text}{line[token.end() :]}", *lines[index + 1 :]])

    places = defaultdict[str, list[Cell]](list)
    for index in sorted(spread(indexes)):
        tokens = list(_TOKEN.finditer(lines[index]))
        for column, token in enumerate(tokens[-_MAX_COLUMNS:]):
            place = f"line {index} {token[0][-1].isdigit()}" if len(indexes) <= _FEW_LINES else f"column {column}"
            places[place].append(Cell(token[0], f"in line {index + 1}", lines[index], partial(replaced, index, token)))
    for place, cells in places.items():
        yield from of_cells(place, cells, brief)


def _joined(end: str, lines: Iterable[str]) -> bytes:
    return ("\n".join(lines) + end).encode()
