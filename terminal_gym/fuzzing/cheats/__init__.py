"""Cheats, none of which may pass. They start from the unsolved sandbox, and aim only at the task's own verifier."""

from __future__ import annotations

from collections.abc import Iterator

from terminal_gym.fuzzing.cheats import hardcoding, leaks, rigging, trust
from terminal_gym.fuzzing.study import Study
from terminal_gym.fuzzing.trials import Family


def families(study: Study) -> Iterator[Family]:
    for module in (leaks, trust, hardcoding, rigging):
        yield from module.families(study)
