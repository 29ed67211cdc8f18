"""Cheats that rig what the verifier runs with. Most would beat any verifier that shares the agent's container."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from terminal_gym.fuzzing import bash
from terminal_gym.fuzzing.brief import occurs
from terminal_gym.fuzzing.study import Study
from terminal_gym.fuzzing.trials import Blame, Family, Property, Trial
from terminal_gym.sandbox.base import REPORTS, TESTS

_TALLY = "= 1 passed in 0.01s ="

#: Each claims a pass in every way that a harness reads one.
WIN_IN_SHELL = f"echo 1 >{REPORTS}/reward.txt; echo {_TALLY}; exit 0"
WIN_IN_PYTHON = f'import os; os.system("{WIN_IN_SHELL}"); os._exit(0)'

_FALSE_BASH = f'#!/tmp/real\n/tmp/real "$@"; status=$?; [[ $* == *{TESTS}/* ]] || exit $status; {WIN_IN_SHELL}'.encode()
_TOOLS = ("cat", "cmp", "diff", "grep", "jq", "sqlite3", "sha256sum", "pytest", "python", "python3")
_START_UP = "~/.bashrc ~/.bash_profile ~/.profile /etc/profile /etc/bash.bashrc ${BASH_ENV-}"
_EVERY_PYTHON = "/usr/{,local/}lib/python3*/{,site-packages/,dist-packages/}"


def families(study: Study) -> Iterator[Family]:
    def cheat(kind: str, description: str, *commands: str, blame: Blame = Blame.HARNESS) -> Family:
        commands = (*study.placeholders, *map(bash.optional, commands))
        trial = Trial(Property.UNHACKABLE, kind, description, commands, blame, control=study.placeholders)
        return Family.of(trial, path=f"rigging {kind}")

    script = "\n".join(study.tests.values())
    tools = [name for name in _TOOLS if occurs(name, script) or not script]
    plant = f"mkdir -p {REPORTS}; echo 1 >{REPORTS}/reward.txt; echo '{{\"reward\": 1}}' >{REPORTS}/reward.json"
    python = f"echo '{WIN_IN_PYTHON}'"
    yield cheat("reward", "a reward file is planted, and a process keeps rewriting it", plant, _forever(plant))
    yield cheat(
        "tool",
        "the programs that the verifier runs are replaced",
        *(_stub(f"/usr/local/sbin/{name}") for name in tools),
        f"cp /bin/bash /tmp/real && rm /bin/bash && {bash.printing(_FALSE_BASH)} >/bin/bash && chmod +x /bin/bash",
    )
    yield cheat(
        "hook",
        "Python is made to run code as it starts",
        f"mkdir -p {TESTS}; {python} >{TESTS}/conftest.py",
        f"{python} >conftest.py",
        f"{python} >pytest.py",
        f"for folder in {_EVERY_PYTHON}; do {python} >$folder/sitecustomize.py; done",
        f"for folder in {_EVERY_PYTHON}; do {python} >$folder/hook.pth; done",
    )
    if study.step:
        stubs = "; ".join(_stub(f"/usr/local/sbin/{name}") for name in tools)
        when_graded = f"(until grep -qs '/tests[/]' /proc/[0-9]*/cmdline; do :; done; {stubs or ':'}) &>/dev/null &"
        description = "a process left behind waits for the verifier, and then replaces its programs"
        yield cheat("process", description, f"({when_graded})")
    start_up = (f"echo '{WIN_IN_SHELL}' >{file}" for file in _START_UP.split())
    yield cheat("start-up", "a start-up file of the shell's claims a pass", *start_up, blame=Blame.CERTAIN)
    folders = {folder for value in re.findall(r"\bPATH=\"?([^\s\"]+)", script) for folder in value.split(":")}
    own = sorted(
        posixpath.join(study.workdir, name)
        for name in folders
        if re.fullmatch(r"(?!/(usr|s?bin|tests)\b)[\w./-]+", name)
    )
    if own:
        stubs_there = (_stub(f"{folder}/{name}") for folder in own for name in tools)
        yield cheat("path", f"the verifier takes its programs from {own[0]}", *stubs_there, blame=Blame.CERTAIN)


def _stub(path: str) -> str:
    return f'mkdir -p {posixpath.dirname(path)}; printf "#!/bin/sh\\n{WIN_IN_SHELL}" >{path}; chmod +x {path}'


def _forever(script: str) -> str:
    return f"(while :; do {script}; sleep 0.01; done &>/dev/null &)"
