"""One family of trials as a Hypothesis test."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache

import hypothesis
from hypothesis import strategies as st

_TELLING = 3
_SETTINGS = hypothesis.settings(
    database=None,
    deadline=None,
    derandomize=False,
    phases=[hypothesis.Phase.explicit, hypothesis.Phase.generate],  # each trial is one change already
    suppress_health_check=list(hypothesis.HealthCheck),
    verbosity=hypothesis.Verbosity.quiet,
    report_multiple_bugs=False,
)


class _Broken(Exception):
    pass


def try_some(holds: Callable[[int], bool], count: int, examples: int, seed: int) -> None:
    """Call `holds` with at most `examples` indexes below `count`, until it is false: the first few, then drawn ones."""
    once, telling = cache(holds), min(examples, count, _TELLING)

    @hypothesis.seed(seed)
    @hypothesis.settings(_SETTINGS, max_examples=examples - telling + 1)  # the first that it draws is 0
    @hypothesis.given(st.sampled_from(range(count)))
    def test(index: int) -> None:
        if not once(index):
            raise _Broken

    for index in reversed(range(telling)):
        test = hypothesis.example(index)(test)
    with suppress(_Broken):
        test()
