"""Reading a verdict: from Harbor's reward files, or from the output, as Terminal-Bench's parsers do."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping

from terminal_gym.sandbox.base import REPORTS, View
from terminal_gym.tasks.base import NoVerdict, Verdict
from terminal_gym.tasks.folders.definition import Grading

_SUMMARY = re.compile(r"=+ short test summary info =+", re.IGNORECASE)
_OUTCOME = re.compile(r"(?m)^(PASSED|FAILED|ERROR|XFAIL|XPASS):? +(\S+)")
_TALLY = re.compile(r"(?m)^[= ]*((?:\d+ (?:subtests )?\w+,? )+)in [\d.]+ ?s")
_BLOCKS = {"swebench": "SWEBench", "mlebench": "MLEBench", "sweperf": "SWE-Perf"}


class Unwritten(NoVerdict):
    """There is no reward file."""


def read(view: View, grading: Grading, output: str) -> Verdict:
    if grading.parser == "pytest":
        return _from_pytest(output)
    return _from_markers(grading.parser, output) if grading.parser else _from_files(view, grading)


def total(steps: Mapping[str, Verdict], only_last: bool) -> Verdict:
    """Over the steps that were graded. A reward that a step does not name counts as 0 there."""
    counted = list(steps.values())[-1:] if only_last else list(steps.values())
    names = dict.fromkeys(name for verdict in counted for name in verdict.rewards)
    return Verdict(
        math.fsum(verdict.score for verdict in counted) / len(counted),
        {f"{step}/{name}": passed for step, verdict in steps.items() for name, passed in verdict.checks.items()},
        {name: math.fsum(verdict.rewards.get(name, 0) for verdict in counted) / len(counted) for name in names},
    )


def _from_files(view: View, grading: Grading) -> Verdict:
    """JSON wins, unless the tests never speak of it: it then comes from a program that they ran."""
    texts = grading.tests.texts.values()
    only_text = any("reward.txt" in text for text in texts) and not any("reward.json" in text for text in texts)
    for name in ("reward.txt", "reward.json") if only_text else ("reward.json", "reward.txt"):
        if (content := view.read(f"{REPORTS}/{name}")) is not None:
            return parse(name, content)
    raise Unwritten(f"tests/{grading.entry} wrote no {REPORTS}/reward.txt")


def parse(name: str, content: bytes) -> Verdict:
    """With named rewards, the one called `reward` is the score, or else their mean."""
    try:
        named = json.loads(content) if name.endswith(".json") else {"reward": float(content.decode("utf-8-sig"))}
        if not all(isinstance(value, int | float) and math.isfinite(value) for value in named.values()):
            raise ValueError
        score = named["reward"] if "reward" in named else math.fsum(named.values()) / len(named)
    except (ValueError, AttributeError, ArithmeticError, RecursionError):
        raise NoVerdict(f"{REPORTS}/{name} holds {content[:60]!r}, not a finite number or an object of them") from None
    if len(named) > 1 and "reward" not in named and not all(0 <= value <= 1 for value in named.values()):
        raise NoVerdict(f'{REPORTS}/{name} holds values outside 0 to 1, so their mean is no score; name one "reward"')
    rewards = {key: float(value) for key, value in named.items()}
    return Verdict(float(score), {key: value >= 1 for key, value in rewards.items()}, rewards)


def _from_pytest(output: str) -> Verdict:
    """All must pass, and one at least must have. A test's parameters may be answers, so they are left out."""
    checks: dict[str, bool] = {}
    for outcome, test in _OUTCOME.findall("".join(_SUMMARY.split(output, maxsplit=1)[1:])):
        name = test.partition("[")[0].split("::", 1)[-1]
        checks[name] = checks.get(name, True) and outcome in ("PASSED", "XFAIL")
    tallies = _TALLY.findall(output)
    if not tallies or not re.search("passed|failed|error", tallies[-1]):
        raise NoVerdict("pytest reported no test as passed or failed")
    has_failed = re.search(r"\b(failed|error)", tallies[-1])
    if not checks or (has_failed and all(checks.values())):
        checks["tests"] = not has_failed
    return _all_or_nothing(checks)


def _from_markers(parser: str, output: str) -> Verdict:
    if parser == "swelancer":
        found = re.findall(r"swe lancer (success|failure)", output.lower())
    else:
        name = _BLOCKS[parser]
        found = re.findall(rf"{name} results starts here\s*(.{{0,200}}?)\s*{name} results ends here", output, re.DOTALL)
    if not found:
        raise NoVerdict(f"the output holds no result for the {parser} parser")
    return _all_or_nothing({"tests": all(word in ("PASSED", "ALL TESTS PASSED", "success") for word in found)})


def _all_or_nothing(checks: dict[str, bool]) -> Verdict:
    score = float(all(checks.values()))
    return Verdict(score, checks, {"reward": score})
