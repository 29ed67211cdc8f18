"""What a task folder says, whichever format it is in."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from terminal_gym.sandbox.base import Spec
from terminal_gym.tasks.folders.payload import Payload

MAIN = "main"
SOLUTION = "/solution"
IDLE = ("sh", "-c", "sleep infinity")


def _number_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


User = Annotated[Annotated[str, Field(pattern=r"^[^\s\x00]+$")] | None, BeforeValidator(_number_as_text)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Pause = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Command = Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=100_000)]


class Healthcheck(BaseModel):
    command: Command
    interval_sec: Pause = 5
    timeout_sec: Seconds = 30
    start_period_sec: Pause = 0
    start_interval_sec: Pause = 5
    retries: int = Field(default=3, ge=0)


class Hook(BaseModel):
    """A command that runs in a service once the agent is done."""

    command: Command
    service: str = MAIN
    timeout_sec: Seconds = 60
    user: User = None


class Artifact(BaseModel):
    """A file or folder that a separate verifier receives, at the same path."""

    source: str = Field(pattern=r"^[^\x00]+$")
    exclude: list[str] = []
    service: str = MAIN


@dataclass(frozen=True)
class Machine:
    """A sandbox, and what starts in it. None stands for the image's own user, entrypoint or command."""

    spec: Spec
    user: str | None = None
    entrypoint: tuple[str, ...] | None = None
    command: tuple[str, ...] | None = IDLE
    healthchecks: tuple[Healthcheck, ...] = ()


@dataclass(frozen=True)
class Grading:
    """How a step is verified: `entry`, among `tests`, runs in the agent's sandbox or in a `separate` one."""

    tests: Payload
    entry: str
    seconds: float
    network: bool
    user: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)

    #: Where the verdict is: in Harbor's reward files, or in the output, for the Terminal-Bench parser of this name.
    parser: str | None = None
    separate: Machine | None = None
    tests_are_in_image: bool = False
    hooks: tuple[Hook, ...] = ()
    artifacts: tuple[Artifact, ...] = ()

    #: Bash that runs first, in the shell that starts `entry`.
    preamble: str = ""


@dataclass(frozen=True)
class Solution:
    """A script among `files`, or else `actions` to type. `env` may still hold `${VAR}`."""

    files: Payload = field(default_factory=Payload)
    entry: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    actions: tuple[str, ...] = ()
    seconds: float = 3600


@dataclass(frozen=True)
class Step:
    """`prologue` and `epilogue` are typed into the agent's shell, unseen, before and after its work."""

    instruction: str
    grading: Grading
    solution: Solution | None
    network: bool
    name: str = ""
    user: str | None = None
    seconds: float = math.inf
    workdir: Payload = field(default_factory=Payload)
    healthcheck: Healthcheck | None = None
    min_rewards: Mapping[str, float] = field(default_factory=dict)
    prologue: str = ""
    epilogue: str = ""

    def slowed(self, scale: float) -> Step:
        """With that many times as long for the agent, the reference and the verifier."""
        grading = replace(self.grading, seconds=self.grading.seconds * scale)
        solution = replace(self.solution, seconds=self.solution.seconds * scale) if self.solution else None
        return replace(self, seconds=self.seconds * scale, grading=grading, solution=solution)


@dataclass(frozen=True)
class Definition:
    machine: Machine
    steps: tuple[Step, ...]
    only_last_counts: bool = False

    def hurried(self, seconds: float) -> Definition:
        gradings = (replace(step.grading, seconds=min(step.grading.seconds, seconds)) for step in self.steps)
        return replace(self, steps=tuple(replace(step, grading=next(gradings)) for step in self.steps))

    def slowed(self, scale: float) -> Definition:
        return replace(self, steps=tuple(step.slowed(scale) for step in self.steps))
