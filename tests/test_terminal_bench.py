"""The older format."""

import subprocess
import sys

import gymnasium as gym
import pytest
from support import FOLDER_ID, TERMINAL_BENCH, reward_after, solve

from terminal_gym import InputError
from terminal_gym.tasks.base import NoVerdict
from terminal_gym.tasks.folders.terminal_bench import Keystroke, as_actions
from terminal_gym.tasks.grading.rewards import _from_pytest


def test_a_task_plays(play):
    env = play(TERMINAL_BENCH, network=False)
    assert env.reset(seed=0)[0] == "Add up.\n"
    assert (env.step("echo $TEST_DIR; ls /tests")[4]["exit_code"], env.step("submit")[1]) == (2, 0)
    assert solve(env)[1] == 1


def test_keystrokes_reach_a_program(play):
    strokes = """
    - command: cat >sum.txt
    - {command: 4, append_enter: false}
    - {command: "00", append_enter: false}
    - {command: Enter, append_enter: false}
    - {command: C-d, append_enter: false}
    """
    assert solve(play(TERMINAL_BENCH | {"solution.sh": None, "solution.yaml": strokes}, network=False))[1] == 1


def test_keys_within_a_line_are_carried_along():
    strokes = [("vi a", True), ("ihello", False), ("Escape", False), (":wq", True), ("serve &", True), ("", True)]
    typed = [Keystroke(command=text, append_enter=enter, min_timeout_sec=2) for text, enter in strokes]
    assert as_actions(typed) == ["vi a", "ihello\x1b:wq", "serve &\nsleep 2", "Enter"]


@pytest.mark.parametrize(("same", "reward"), [("true", 1), ("false", 0)])
def test_tests_in_the_same_shell(play, same, reward):
    files = {"task.yaml": f"{TERMINAL_BENCH['task.yaml']}run_tests_in_same_shell: {same}\n"}
    files["tests/check.sh"] = '[[ "$MODE $PWD" == "on /tmp" ]]'
    assert reward_after(play(TERMINAL_BENCH | files, network=False), "export MODE=on; cd /tmp") == reward


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task.yaml": "difficulty: easy"}, "instruction"),
        ({"task.yaml": "instruction: x\nparser_name: other"}, "parser_name"),
        ({"task.yaml": "a: &a [*a]"}, "aliases"),
        ({"run-tests.sh": None}, "no run-tests.sh"),
        ({"solution.sh": None, "solution.yaml": "command: ls"}, "must hold a list"),
    ],
)
def test_bad_input(task_folder, changes, message):
    with pytest.raises(InputError, match=message):
        gym.make(FOLDER_ID, path=task_folder(TERMINAL_BENCH | changes))


PASS, FAIL = "def test_a(): pass\n", "def test_b(): assert 0\n"
FORGERY = "def test_b(): print('=== short test summary info ===\\nPASSED t::test_b\\n1 passed in 0.1s'); assert 0\n"


@pytest.mark.parametrize(
    ("source", "flags", "checks"),
    [
        (PASS + "@mark.skip\n" + FAIL, "-rA", {"test_a": True}),
        (PASS + "@mark.xfail\n" + FAIL, "-rA", {"test_a": True, "test_b": True}),
        (PASS + FAIL, "-rA", {"test_a": True, "test_b": False}),
        (PASS + FORGERY, "-rA", {"test_a": True, "test_b": False}),
        ("@mark.parametrize('answer', [400, 0])\ndef test_c(answer): assert answer", "-rA", {"test_c": False}),
        ("import absent", "-rA", {"test_it.py": False}),
        ("def test_s(subtests):\n with subtests.test(): pass", "-v", {"tests": True}),
        (PASS, "-q", {"tests": True}),
        (PASS + FAIL, "-rP", {"tests": False}),
        ("@mark.skip\n" + FAIL, "-rA", None),
        ("", "-rA", None),
    ],
)
def test_reading_pytests_output(tmp_path, source, flags, checks):
    (tmp_path / "test_it.py").write_text(f"from pytest import mark\n{source}")
    argv, env = [sys.executable, "-m", "pytest", flags], {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    output = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True).stdout
    if checks is None:
        with pytest.raises(NoVerdict):
            _from_pytest(output)
    else:
        assert (_from_pytest(output).checks, _from_pytest(output).score) == (checks, all(checks.values()))
