"""Spaces for any Unicode text, which also survive `AsyncVectorEnv`'s shared memory."""

from __future__ import annotations

import multiprocessing
import struct
from collections.abc import Sequence
from typing import Any, overload

from gymnasium.spaces import Text
from gymnasium.vector.utils import create_shared_memory, read_from_shared_memory, write_to_shared_memory

_LENGTH = struct.Struct("I")


class TerminalText(Text):
    """Holds any text up to its length. Samples are harmless commands, since checkers run them."""

    def __init__(self, max_length: int) -> None:
        super().__init__(max_length, min_length=0)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        if mask is not None or probability is not None:
            return super().sample(mask, probability)
        return f"echo {self.np_random.integers(1_000_000)}"

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def __repr__(self) -> str:
        return f"TerminalText({self.max_length})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TerminalText) and other.max_length == self.max_length


class _SharedTexts(Sequence[str]):
    """A live view. Gymnasium reads shared memory once, then deep-copies the result at each step."""

    def __init__(self, memory: Any, count: int, slot: int) -> None:
        self._memory, self._starts = memory, range(0, count * slot, slot)

    def __len__(self) -> int:
        return len(self._starts)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[str]: ...
    def __getitem__(self, index: int | slice) -> str | Sequence[str]:
        if isinstance(index, slice):
            return tuple(self)[index]
        view = memoryview(self._memory)[self._starts[index] :]
        return str(view[_LENGTH.size :][: _LENGTH.unpack_from(view)[0]], "utf-8")

    def __deepcopy__(self, memo: object) -> tuple[str, ...]:
        return tuple(self)


def _slot(space: TerminalText) -> int:
    return _LENGTH.size + 4 * space.max_length


@create_shared_memory.register(TerminalText)
def _create(space: TerminalText, n: int = 1, ctx: Any = multiprocessing) -> Any:
    return ctx.RawArray("B", n * _slot(space))


@read_from_shared_memory.register(TerminalText)
def _read(space: TerminalText, shared_memory: Any, n: int = 1) -> Any:
    return _SharedTexts(shared_memory, n, _slot(space))


@write_to_shared_memory.register(TerminalText)
def _write(space: TerminalText, index: int, value: str, shared_memory: Any) -> None:
    data = value.encode(errors="replace")
    struct.pack_into(f"{_LENGTH.format}{len(data)}s", shared_memory, index * _slot(space), len(data), data)
