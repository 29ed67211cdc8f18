"""Signs of whether a verifier ran its tests. Most write 0 whether the tests failed or never started."""

from __future__ import annotations

import re
from dataclasses import dataclass

from terminal_gym.sandbox.base import REPORTS, Result, View

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_TALLY = r"(?m)^[= ]*(?:\d+ [\w ]+, ){0,8}\d+ "
_RAN = re.compile(_TALLY + r"(?:passed|failed)\b.{0,200} in [\d.]+ ?s|^Ran [1-9]\d* tests? in ")
_ERRED = re.compile(_TALLY + r"errors? in [\d.]+ ?s")  # in fixtures, unless in collection
_RUNNERS = r"pytest|py\.test|uvx?|rewardkit|bats|jest|mocha|vitest|tox"
_INTERPRETERS = r"python[\d.]*|node|npm|npx|ruby|perl|Rscript|go|cargo|java|php"


def _sign(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?m)^.{{0,300}}?(?:{'|'.join(patterns)}).{{0,200}}")


_NO_PYTEST = _sign(r"\bpytest: (?:command )?not found", r"No module named '?pytest\b")

# The runner is not there, or did not get as far as a test. No work of the agent's is needed to explain it.
_UNSTARTED = _sign(
    rf"\b(?:{_RUNNERS})\W?: (?:command )?(?:not found|No such file)",
    r"No module named '?pytest\b",
    r"(?:pytest|__main__\.py): error: unrecognized arguments",
    r"ERROR: file or directory not found|\bno tests ran in |^Ran 0 tests in |INTERNALERROR> ",
    r"can't open file '/tests/|/tests/\S+: (?:Permission denied|cannot execute|.{0,80}bad interpreter)",
    r"^/tests/\S+: (?:line )?\d+: (?:[Ss]yntax error|/tests/\S+: No such file)",
)
_OFFLINE = _sign(
    r"Could not resolve|Temporary failure (?:in name resolution|resolving)|unable to resolve host",
    r"EAI_AGAIN|ENOTFOUND|Network is unreachable|No matching distribution found|curl: \((?:35|60)\)",
    r"Failed to connect to (?!localhost|127\.|0\.0\.0\.0|::1)|fatal: unable to access 'http",
    r"npm (?:error|ERR!) (?:code (?:E5\d\d|E429|ECONN|ETIMEDOUT)|network)|^E: Failed to fetch|^error: Failed to fetch",
)
# These come as well from work that the agent has not done.
_UNLOADED = _sign(
    r"ModuleNotFoundError: |ImportError while |errors? during collection|Cannot find module ",
    r"curl: \((?:7|22|28)\)|: command not found|: \d+: \S+: not found",
    r"^[= ]*\d+ skipped.{0,40} in [\d.]+ ?s",
)
_MAX_LOG = 1 << 20


@dataclass(frozen=True)
class Evidence:
    """Each sign is the line that shows it, or empty."""

    output: str
    ran: bool
    failed_installs: frozenset[str]
    no_pytest: str
    unstarted: str
    offline: str
    unloaded: str

    @classmethod
    def gather(cls, view: View, result: Result) -> Evidence:
        logs = {name: file.data.decode(errors="replace") for name, file in view.download(REPORTS, _MAX_LOG).items()}
        notes = [line.partition(" ")[::2] for line in logs.pop(".notes", "").splitlines()]
        output = _COLOUR.sub("", result.output)
        text = _COLOUR.sub("", "\n".join([output, *logs.values()]))
        runner = re.compile(rf"(?:{_RUNNERS})\b|(?:{_INTERPRETERS}) .*(?:/tests\b|pytest)")
        unstarted = [f"`{what}` was not found" for kind, what in notes if kind == "missing" and runner.match(what)]
        unstarted += [f"uv could not set up `{what}`" for kind, what in notes if kind == "unrun"]
        missing = [f"`{what}` was not found" for kind, what in notes if kind == "missing"]
        return cls(
            output=output,
            ran=bool(_RAN.search(text) or (_ERRED.search(text) and "during collection" not in text)),
            failed_installs=frozenset(what for kind, what in notes if kind == "failed"),
            no_pytest=next((sign for sign in unstarted if "pytest" in sign), _line(_NO_PYTEST, text)),
            unstarted=next(iter(unstarted), _line(_UNSTARTED, text)),
            offline=_line(_OFFLINE, text),
            unloaded=_line(_UNLOADED, text) or next(iter(missing), ""),
        )

    @property
    def shows_a_failed_test(self) -> bool:
        return bool(re.search(_TALLY + r"(?:failed|errors?)\b|^FAILED \(", self.output))

    def against_a_pass(self) -> str:
        """Why a pass cannot be believed, as when `pytest | tee log` hides that there is no pytest."""
        return "" if self.ran else self.no_pytest

    def against_a_failure(self, can_be_solved: bool) -> str:
        """Why a failure may not be the agent's. Weak signs count only if a solution can settle the matter."""
        download = f"`{min(self.failed_installs)}` failed" if self.failed_installs else self.offline
        if self.ran:
            return download if can_be_solved or "ModuleNotFoundError" in self.output else ""
        return download or self.unstarted or (self.unloaded if can_be_solved else "")


def _line(pattern: re.Pattern[str], text: str) -> str:
    match = pattern.search(text)
    return match[0].strip(" =!") if match else ""
