"""With `fuzz_targets = ["tasks/"]` in a test module, pytest fuzzes each of those tasks' verifiers."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from terminal_gym.errors import TerminalGymError

_NAME = "fuzz_targets"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("terminal-gym", "fuzzing verifiers")
    group.addoption("--fuzz-seed", type=_at_least(0), default=0, help="the reset seed, and that of the search")
    group.addoption("--fuzz-trials", type=_at_least(1), help="at most so many wrong states for each task")
    group.addoption("--fuzz-backend", default="auto", choices=("auto", "local", "docker"), help="the sandbox")


def _at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"give {least} or more, not {text}")
        return int(text)

    return number


def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: object) -> list[pytest.Item] | None:
    if name != _NAME or not isinstance(collector, pytest.Module) or callable(obj):
        return None
    from terminal_gym import targets

    given = [obj] if isinstance(obj, str | os.PathLike) else obj
    if not (isinstance(given, list | tuple) and given and all(isinstance(item, str | os.PathLike) for item in given)):
        raise collector.CollectError(f"{_NAME} must list IDs, task folders or folders of tasks, not {obj!r:.100}")
    here = collector.path.parent
    try:
        named = (os.path.normpath(here / item) if os.path.exists(here / item) else os.fspath(item) for item in given)
        tasks = dict.fromkeys(task for item in named for task in targets.expand(item))
    except TerminalGymError as error:
        raise collector.CollectError(str(error)) from None
    labels = {task: os.path.relpath(task, here) if os.path.isabs(task) else task for task in tasks}
    return [_Fuzz.from_parent(collector, name=f"fuzz[{label}]", target=task) for task, label in labels.items()]


class _Fuzz(pytest.Item):
    """Fails on a certain fault of the task's own, and warns of a possible one."""

    def __init__(self, *, target: str, **options: Any) -> None:
        super().__init__(**options)
        self._target = target

    def runtest(self) -> None:
        from terminal_gym import targets
        from terminal_gym.fuzzing import replay, search
        from terminal_gym.fuzzing.trials import Blame

        seed, trials, backend = (self.config.getoption(f"fuzz_{name}") for name in ("seed", "trials", "backend"))
        try:
            task = targets.load(self._target).candidate.task
            report = search.fuzz(task, search.Options(seed=seed, trials=trials or search.TRIALS, backend=backend))
        except TerminalGymError as error:
            raise pytest.fail.Exception(f"could not be fuzzed: {error}", pytrace=False) from None
        flags = [f"--backend={backend}"] * (backend != "auto")
        told = {
            finding: f"{finding}\n{replay.command(self._target, replay.save(finding), flags)}"
            for finding in report.findings
        }
        for finding, text in told.items():
            if finding.trial.blame is Blame.POSSIBLE:
                self.warn(pytest.PytestWarning(text))
        if report.faults:
            pytest.fail("\n\n".join(told[finding] for finding in report.faults), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
