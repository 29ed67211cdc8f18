"""Scrolling output: lines of any width that a program can still rewrite, kept within a cap."""

from __future__ import annotations

from terminal_gym.sandbox.base import ROWS

_MAX_JUMP = 1000


class Clip:
    """Keeps the two ends of a stream of text, and counts the rest."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._head = self._tail = ""
        self._total = 0

    def write(self, text: str) -> None:
        self._head += text[: self.limit - len(self._head)]
        self._tail = (self._tail + text[-self.limit :])[-self.limit :]
        self._total += len(text)

    def __str__(self) -> str:
        if self._total <= self.limit:
            return self._head
        note = "\n[... {:,} characters cut ...]\n"
        half = (self.limit - len(note.format(self._total))) // 2
        return self._head[:half] + note.format(self._total - 2 * half) + self._tail[-half:]


class Lines:
    """The last screenful stays open to carriage returns and cursor moves, as progress bars need."""

    def __init__(self, limit: int) -> None:
        self._past = Clip(limit)
        self._rows = [""]
        self._row = self._column = 0
        self._before = "\n"  # the last character that has left `_rows`

    def write(self, text: str) -> None:
        """Text that has no control characters but tabs and newlines."""
        while text and not self._at_end():
            line, newline, text = text.partition("\n")
            if line:
                row = self._rows[self._row].ljust(self._column)
                self._rows[self._row] = row[: self._column] + line + row[self._column + len(line) :]
                self._column += len(line)
            if newline:
                self._row, self._column = self._row + 1, 0
                if self._row == len(self._rows):
                    self._rows.append("")
        if text:
            self._rows[-1:] = (self._rows[-1] + text).rsplit("\n", ROWS)
            self._row, self._column = len(self._rows) - 1, len(self._rows[-1])
        if len(self._rows) > ROWS or self._column > 2 * self._past.limit:
            self._scroll()

    def move(self, command: str, count: int | None) -> None:
        """Act on a control sequence, given by its final letter."""
        steps, row = min(count or 1, _MAX_JUMP), self._rows[self._row]
        if command in "AF":
            self._row = max(self._row - steps, 0)
        elif command in "BE":
            self._row = min(self._row + steps, len(self._rows) - 1)
        elif command in "CDG":
            self._column = {"C": self._column + steps, "D": max(self._column - steps, 0), "G": steps - 1}[command]
        elif command == "P":
            self._rows[self._row] = row[: self._column] + row[self._column + steps :]
        elif command == "K":
            kept = {1: " " * self._column + row[self._column :], 2: ""}
            self._rows[self._row] = kept.get(count or 0, row[: self._column])
        elif command == "J" and not count:
            self._rows[self._row :] = [row[: self._column]]
        if command in "EF":
            self._column = 0

    def start_line(self) -> None:
        self._row, self._column = len(self._rows) - 1, len(self._rows[-1])
        if self._column or (len(self._rows) == 1 and self._before != "\n"):
            self.write("\n")

    def pop_open_rows(self) -> list[str]:
        rows, self._rows, self._row, self._column = self._rows, [""], 0, 0
        return rows

    def finish(self) -> str:
        self._past.write("\n".join(self.pop_open_rows()))
        return str(self._past)

    def _at_end(self) -> bool:
        return self._row == len(self._rows) - 1 and self._column == len(self._rows[-1])

    def _scroll(self) -> None:
        if self._column > 2 * self._past.limit:
            gone = "\n".join(self.pop_open_rows())
        else:
            gone = "\n".join(self._rows[:-ROWS]) + "\n"
            self._row = max(self._row - (len(self._rows) - ROWS), 0)
            del self._rows[:-ROWS]
        self._past.write(gone)
        self._before = gone[-1:]
