"""Wrong states, which must fail. Each starts from the solution and spoils it in one way."""

from __future__ import annotations

from collections.abc import Iterator

from terminal_gym.fuzzing.sound import content, paths, steps
from terminal_gym.fuzzing.study import Study
from terminal_gym.fuzzing.trials import Family


def families(study: Study) -> Iterator[Family]:
    yield from paths.families(study)
    yield from content.families(study)
    yield from steps.families(study)
