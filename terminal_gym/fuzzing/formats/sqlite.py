"""SQLite databases. They are read and changed only inside a sandbox, by whichever tool the image has."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from terminal_gym.fuzzing import bash
from terminal_gym.fuzzing.brief import Brief
from terminal_gym.fuzzing.trials import spread
from terminal_gym.sandbox.base import Sandbox

_PYTHON = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); {}"
_CONSTRAINTS = {
    "unique": r"(?<![,(]) UNIQUE\b(?! ?\()",
    "null": r" NOT NULL\b",
    "check": r"(?<![,(]) CHECK ?\([^()]*\)",
}
_MAX_TABLES, _MAX_COLUMNS = 8, 12


@dataclass(frozen=True)
class Column:
    name: str
    is_key: bool
    filled: int
    digest: str
    sample: str


@dataclass(frozen=True)
class Entry:
    """A table, an index, a trigger or a view."""

    kind: str
    sql: str
    rows: int = 0
    columns: tuple[Column, ...] = ()


@dataclass(frozen=True)
class Statement:
    """Like an `Edit`, but SQL."""

    kind: str
    place: str
    description: str
    sql: str
    subject: str = ""
    context: str = ""
    fields: tuple[str, ...] = ()


class Database:
    def __init__(self, sandbox: Sandbox, path: str) -> None:
        self._sandbox, self._path = sandbox, bash.quote(path)
        self._has_shell = sandbox.run("type -P sqlite3").ok

    def command(self, sql: str) -> str:
        if self._has_shell:
            return f"sqlite3 -bail {self._path} {bash.quote(sql)}"
        return f'python3 -c "{_PYTHON.format("db.executescript(sys.argv[2])")}" {self._path} {bash.quote(sql)}'

    def schema(self) -> dict[str, Entry]:
        entries: dict[str, Entry] = {}
        for kind, name, sql in self._query(
            "type, name, sql", "sqlite_master WHERE sql NOTNULL AND name NOT LIKE 'sqlite_%'"
        ):
            is_read = kind == "table" and len(entries) < _MAX_TABLES
            entries[name] = self._table(name, sql) if is_read else Entry(kind, sql)
        return entries

    def _table(self, table: str, sql: str) -> Entry:
        columns, source = [], _name(table)
        for name, key in self._query("name, pk", f"pragma_table_info('{table.replace(chr(39), 2 * chr(39))}')")[
            :_MAX_COLUMNS
        ]:
            column = _name(name)
            for filled, sample, values in self._query(
                f"count({column}), max({column}), substr(group_concat({column}), -99999)", source
            ):
                columns.append(
                    Column(name, key != "0", int(filled), hashlib.sha256(values.encode()).hexdigest(), sample)
                )
        return Entry("table", sql, sum(int(row[0]) for row in self._query("count(*)", source)), tuple(columns))

    def _query(self, fields: str, source: str) -> list[list[str]]:
        """Values come as hex, so that none is mistaken for another."""
        names = [f"c{index}" for index in range(len(re.findall(r", (?![^()]*\))", fields)) + 1)]
        joined = " || '|' || ".join(f"hex({name})" for name in names)
        sql = bash.quote(
            f"WITH found({', '.join(names)}) AS (SELECT {fields} FROM {source}) SELECT {joined} FROM found"
        )
        python = _PYTHON.format("[print(*row) for row in db.execute(sys.argv[2])]")
        result = self._sandbox.run(
            f"sqlite3 {self._path} {sql}" if self._has_shell else f'python3 -c "{python}" {self._path} {sql}'
        )
        rows = [line.split("|") for line in result.output.splitlines() if re.fullmatch(r"([\dA-F]{2}|\|)+", line)]
        return [
            [bytes.fromhex(cell).decode(errors="replace") for cell in row] for row in rows if len(row) == len(names)
        ]


def statements(after: dict[str, Entry], before: dict[str, Entry], brief: Brief) -> Iterator[Statement]:
    """A new table that the instruction does not name is scratch, if it names any table."""
    names_one = any(brief.has(name) for name in after)
    for name, entry in after.items():
        old = before.get(name)
        if entry.kind != "table":
            words = [re.escape(name), entry.kind, *["unique"] * ("UNIQUE" in entry.sql.upper())]
            if not old and brief.requires(rf"\b({'|'.join(words)})"):
                yield Statement("drop", name, f"the {entry.kind} {name} is dropped", f"DROP {entry.kind} {_name(name)}")
        elif old or brief.requires(rf"\b{re.escape(name)}\b") or not names_one:
            yield from _of_table(name, entry, old, brief)


def emptying(schema: dict[str, Entry], keep_one: bool) -> str:
    tables = (_name(name) for name, entry in schema.items() if entry.kind == "table")
    return "; ".join(
        f"DELETE FROM {name}" + f" WHERE rowid > (SELECT min(rowid) FROM {name})" * keep_one for name in tables
    )


def _of_table(table: str, entry: Entry, old: Entry | None, brief: Brief) -> Iterator[Statement]:
    source, is_changed = _name(table), entry != old

    def row(index: int, where: str = "") -> str:
        return f"rowid = (SELECT rowid FROM {source}{where} ORDER BY rowid LIMIT 1 OFFSET {index})"

    for index in spread(range(entry.rows)):
        what = f"row {index + 1} of {table} is deleted"
        yield Statement(
            "drop" if is_changed else "damage", f"drop {table}", what, f"DELETE FROM {source} WHERE {row(index)}"
        )
    if (
        is_changed
        and entry.rows
        and (rest := ", ".join(_name(column.name) for column in entry.columns if not column.is_key))
    ):
        sql = f"INSERT INTO {source} ({rest}) SELECT {rest} FROM {source} LIMIT 1"
        yield Statement("repeat", f"repeat {table}", f"a row of {table} is repeated", sql)
    for column in entry.columns:
        is_new = column not in (old.columns if old else ())
        if column.is_key or not (is_changed and (old or brief.has(column.name))):
            continue
        name, is_number = _name(column.name), re.fullmatch(r"-?[\d.]+", column.sample)
        value = f"{name} * 2 + 7" if is_number else f"{name} || 'x'"
        for index in spread(range(column.filled)):
            yield Statement(
                "damage" if not is_new else "number" if is_number else "word",
                f"{table}.{column.name}",
                f"a value of {table}.{column.name} is changed",
                f"UPDATE {source} SET {name} = {value} WHERE {row(index, f' WHERE {name} NOTNULL')}",
                column.sample,
                column.name,
                (column.name,),
            )
    for word, pattern in _CONSTRAINTS.items():
        loosened = re.sub(pattern, "", entry.sql, flags=re.IGNORECASE)
        if loosened != entry.sql and brief.has(word) and not (old and re.search(pattern, old.sql, re.IGNORECASE)):
            sql = f"CREATE TEMP TABLE kept AS SELECT * FROM {source}; DROP TABLE {source}; {loosened}; "
            yield Statement(
                "drop",
                f"{word} {table}",
                f"{table} loses its {word.upper()} constraints",
                f"{sql}INSERT INTO {source} SELECT * FROM kept",
            )


def _name(name: str) -> str:
    return f'"{name.replace(chr(34), 2 * chr(34))}"'
