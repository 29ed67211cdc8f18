"""A full-screen program's display, emulated by pyte."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar

import pyte

from terminal_gym.sandbox.base import COLUMNS, ROWS


class _Xterm(pyte.Screen):
    """Adds the three sequences that curses uses on an xterm and pyte lacks."""

    scrolled_off: Callable[[str], None] | None = None
    _last = " "

    def draw(self, data: str) -> None:
        self._last = data[-1:]
        super().draw(data)

    def index(self) -> None:
        if self.scrolled_off and self.cursor.y == self.lines - 1 and not self.margins:
            self.scrolled_off(self.row(0) + "\n")
        super().index()

    def repeat(self, count: int = 1, *_: int, private: bool = False) -> None:
        self.draw(self._last * min(count or 1, COLUMNS))

    def scroll_up(self, count: int = 1, *_: int, private: bool = False) -> None:
        self._scroll(count, self.margins.bottom if self.margins else ROWS - 1, self.index)

    def scroll_down(self, count: int = 1, *_: int, private: bool = False) -> None:
        self._scroll(count, self.margins.top if self.margins else 0, self.reverse_index)

    def row(self, number: int) -> str:
        cells = self.buffer[number]
        return "".join(cells[column].data for column in range(max(cells, default=-1) + 1)).rstrip()

    def _scroll(self, count: int, edge: int, step: Callable[[], None]) -> None:
        row, self.cursor.y = self.cursor.y, edge
        for _ in range(min(count or 1, ROWS)):
            step()
        self.cursor.y = row


class _Stream(pyte.Stream):
    csi: ClassVar = pyte.Stream.csi | {"b": "repeat", "S": "scroll_up", "T": "scroll_down"}  # type: ignore[misc]
    events = pyte.Stream.events | {"repeat", "scroll_up", "scroll_down"}


class Screen:
    """`scrolled_off` gets the lines that leave at the top. An alternate screen has no such history."""

    def __init__(self, scrolled_off: Callable[[str], None] | None) -> None:
        self.alternate = scrolled_off is None
        self._screen = _Xterm(COLUMNS, ROWS)
        self._screen.scrolled_off = scrolled_off
        self._stream = _Stream(self._screen)
        self._stream.use_utf8 = False  # the text is decoded already; this turns line drawing on

    def feed(self, text: str) -> None:
        # pyte raises on sequences with arguments that it does not expect. A terminal ignores them.
        with suppress(TypeError, ValueError, LookupError, AssertionError, UnboundLocalError):
            self._stream.feed(text)

    def __str__(self) -> str:
        return "\n".join(map(self._screen.row, range(ROWS))).rstrip()
