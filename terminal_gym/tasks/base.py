"""The protocol that every kind of task meets."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from terminal_gym.sandbox.base import Sandbox, Spec

SUBMIT = "submit"
MAX_ACTION_BYTES = 1 << 20
MAX_INSTRUCTION_CHARS = 1 << 17

#: Opens another sandbox on the same backend, for running what an agent wrote.
Opener = Callable[[Spec], Sandbox]


class NoVerdict(Exception):
    """A verifier gave no usable result. Whose fault that is remains to be found out."""


@dataclass(frozen=True)
class Verdict:
    """`score` is the share of the goal reached. `checks` never hold expected values."""

    score: float
    checks: Mapping[str, bool]

    @property
    def success(self) -> bool:
        return self.score >= 1


@dataclass(frozen=True)
class Instance:
    """A task, set up in one sandbox for one reset seed."""

    instruction: str
    verify: Callable[[], Verdict]


class Task(Protocol):
    """Holds nothing live, so it can be pickled and shared."""

    spec: Spec
    user: str | None
    max_steps: int
    max_seconds: float

    #: Whether verifying is invisible to the agent, and so can be done at every step.
    dense: bool

    #: How long the reference solution may keep running after its last action.
    reference_seconds: float

    def start(self, sandbox: Sandbox, seed: int, opener: Opener) -> Instance: ...

    def reference_actions(self) -> list[str]: ...
