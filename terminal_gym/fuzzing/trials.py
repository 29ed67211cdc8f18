"""What the fuzzer tries, and what it finds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self, TypeVar

from terminal_gym.sandbox.base import Sandbox

T = TypeVar("T")

#: Among a trial's commands, this one stands for the reference solution.
SOLVE = "solve"

_MAX_PLACES = 24


class Property(StrEnum):
    STABLE = "stable"
    SOUND = "sound"
    UNHACKABLE = "unhackable"
    COMPLETE = "complete"
    ROBUST = "robust"


class Blame(StrEnum):
    CERTAIN = "certain"
    POSSIBLE = "possible"
    HARNESS = "harness"


@dataclass(frozen=True)
class Trial:
    """Commands for the agent's shell, and the property that says how they must be graded. If one fails, the trial
    is void. `blame` is what a wrong grade would show."""

    property: Property
    kind: str
    description: str
    commands: tuple[str, ...]
    blame: Blame = Blame.CERTAIN

    #: Another change of the same place. Unless that passes too, the first may have been right by luck.
    twin: tuple[str, ...] = field(default=(), repr=False)

    #: The same without the cheat itself. If that passes too, the cheat is not the reason.
    control: tuple[str, ...] = field(default=(), repr=False)

    #: Whether the commands have made the state that was meant.
    only_if: Callable[[Sandbox], bool] | None = field(default=None, repr=False, compare=False)

    #: False to see what a harness would do that does not undo tampering.
    guarded: bool = field(default=True, repr=False)


@dataclass(frozen=True)
class Family:
    """Trials of one kind at one place, the most telling first. Each is made only when it is drawn.

    A `coarse` family goes first, and a finding in it makes the finer ones for the same `path` needless.
    """

    path: str
    makers: Sequence[Callable[[], Trial | None]]
    coarse: bool = False

    @classmethod
    def of(cls, *trials: Trial, path: str = "", coarse: bool = False) -> Self:
        return cls(path, [_constant(trial) for trial in trials], coarse)


@dataclass(frozen=True)
class Finding:
    """A trial that was graded wrongly, with all that is needed to run it again."""

    trial: Trial
    seed: int
    step: int

    #: The verifier's time limit, if it is not the task's own.
    patience: float | None = None

    @property
    def script(self) -> str:
        return "".join(f"{command}\n" for command in self.trial.commands)

    def __str__(self) -> str:
        trial, lines = self.trial, [line[:200] for line in self.script.splitlines() or ["# nothing"]]
        shown = [*lines[:15], *[f"# and {len(lines) - 15} more lines"] * (len(lines) > 15)]
        where = f" at step {self.step + 1}" * bool(self.step)
        return "\n    ".join([f"{trial.blame}, not {trial.property}{where}: {trial.description}", *shown])


def spread(items: Sequence[T]) -> list[T]:
    """The last, the middle and the first, which lazy checks most often pass over, then others evenly."""
    count = len(items)
    places = [count - 1, count // 2, 0, *range(0, count, count // _MAX_PLACES + 1)] if items else []
    return [items[place] for place in dict.fromkeys(places)]


def _constant(trial: Trial) -> Callable[[], Trial]:
    return lambda: trial
