"""Verifiers that install their tools, with the real apt, pip, uv and pytest."""

import gymnasium as gym
import pytest
from support import DEBIAN, FOLDER_ID, TERMINAL_BENCH, cli, reward_after, reward_if, solve

from terminal_gym import SandboxError

pytestmark = [
    pytest.mark.docker,
    pytest.mark.heavy,
    pytest.mark.network,
    pytest.mark.usefixtures("docker", "local_network"),
]

GET_UV = """apt-get update
apt-get install -y curl
curl -LsSf https://astral.sh/uv/0.9.7/install.sh | sh
source $HOME/.local/bin/env
"""
SCRIPTS = {
    "uvx": reward_if(f"{GET_UV}uvx \\\n --with pytest==8.4.1 pytest /tests/test_sum.py && curl --version"),
    "pip and apt": """#!/bin/sh
        apt-get update -qq && apt-get install -y tree >/dev/null
        python3 -m pip install --no-cache-dir pytest==8.4.1
        if tree && python3 -m pytest /tests; then echo 1; else echo 0; fi | tail -n1 >/logs/verifier/reward.txt
    """,
    "only once solved": reward_if("[[ -f sum.txt ]] && pip install pytest==8.4.1 && pytest /tests"),
}
FILES = {
    "task.toml": "",
    "environment/Dockerfile": DEBIAN,
    "solution/solve.sh": "echo 'TOTAL = 400' >total.py; touch sum.txt",
    "tests/test_sum.py": "import sys\nsys.path.append('/app')\nimport total\ndef test_sum(): assert total.TOTAL == 400",
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_it_verifies_with_the_network_off(play, script):
    env = play(FILES | {"tests/test.sh": SCRIPTS[script]}, network=False)
    assert solve(env)[1] == 1
    assert reward_after(env, "echo 'TOTAL = 4' >total.py; touch sum.txt") == 0
    assert reward_after(env, "touch sum.txt") == 0  # pytest cannot even collect the test


def test_the_tools_are_out_of_the_agents_reach(play):
    env = play(FILES | {"tests/test.sh": SCRIPTS["uvx"]}, network=False)
    env.reset(seed=0)
    search = "find / -path /proc -prune -o '(' -name uvx -o -name _pytest ')' -print 2>/dev/null"
    leave_the_chroot = (
        "import os; fd = os.open('/', 0); os.chroot('/tmp'); os.fchdir(fd); os.chdir('../..'); os.chroot('.')"
    )
    assert env.step(f'python3 -c "{leave_the_chroot}; os.system(\\"{search}\\")"')[0] == ""
    env.step(
        "mkdir -p /.verifier/uv ~/.local/bin; for name in /.verifier/uv ~/.local/bin; do cp /bin/true $name/uvx; done"
    )
    assert env.step("submit")[1] == 0


@pytest.mark.parametrize(
    "tests",
    [
        "pip install pytest==0.0.0.404; pytest /tests",
        f"{GET_UV}UV_PYTHON_DOWNLOADS=never uvx -p 3.99 pytest /tests &>/dev/null",
    ],
    ids=["pip", "uv"],
)
def test_a_failed_download_is_a_fault(make, task_folder, monkeypatch, tests):
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    env = make(FOLDER_ID, path=task_folder(FILES | {"tests/test.sh": reward_if(tests)}))
    with pytest.raises(SandboxError, match="did not run its tests"):
        solve(env)


def test_a_failed_install_that_does_not_matter_is_none(make, task_folder):
    tests = reward_if("apt-get install -y no-such-package; [[ -f sum.txt ]]")
    env = make(FOLDER_ID, path=task_folder(FILES | {"tests/test.sh": tests}))
    assert (reward_after(env), solve(env)[1]) == (0, 1)


def test_the_kit_keeps_nothing_of_the_work_under_test(make, task_folder):
    project = """printf '[project]\\nname = "total"\\nversion = "1"\\n' >pyproject.toml; echo 'TOTAL = 0' >total.py"""
    files = FILES | {
        "environment/Dockerfile": f"{DEBIAN}RUN {project}\n",
        "tests/test_sum.py": "import total\ndef test_sum(): assert total.TOTAL == 400",
        "tests/test.sh": reward_if(f"[[ -f sum.txt ]] && {{\n{GET_UV}uvx --with /app pytest /tests; }}"),
    }
    env = make(FOLDER_ID, path=task_folder(files), network=False)
    assert (reward_after(env, "touch sum.txt"), solve(env)[1]) == (0, 1)


def test_the_stand_ins_leave_a_strict_script_as_it_is(make, task_folder):
    script = """#!/bin/bash
        set -euo pipefail; IFS=$'\\n\\t'
        if ! command -v uv; then
            apt-get update; apt-get install -y curl
            sh -c 'curl -LsSf https://astral.sh/uv/0.9.7/install.sh | sh'
        fi
        source ~/.local/bin/env
        [[ $(command -v python3) == /* && $(timeout 9 uv --version) == *0.9.7* ]]
        python3 -c 'import time; time.sleep(60)' &
        sleep 0.3; grep -q time.sleep /proc/$!/cmdline; kill $!
        python3 -m pip install pytest==8.4.1
        python3 -m pytest /tests
        echo 1 >/logs/verifier/reward.txt
    """
    env = make(FOLDER_ID, path=task_folder(FILES | {"tests/test.sh": script}), network=False)
    assert (reward_after(env, "echo 'TOTAL = 4' >total.py"), solve(env)[1], reward_after(env)) == (0, 1, 0)


def test_the_older_format_and_its_export(task_folder, tmp_path):
    script = f"{GET_UV}uv venv .testing\nsource .testing/bin/activate\nuv pip install pytest==8.4.1\n"
    files = TERMINAL_BENCH | {
        "task.yaml": "# our-canary GUID 1234\ninstruction: Define TOTAL.",
        "Dockerfile": DEBIAN,
        "run-tests.sh": f"set -e\n{script}uv run pytest $TEST_DIR/test_sum.py -rA",
        "tests/test_sum.py": FILES["tests/test_sum.py"],
        "solution.sh": FILES["solution/solve.sh"],
    }
    task = task_folder(files)
    assert cli("export", task, "--out", tmp_path / "out").returncode == 0
    assert (tmp_path / "out/sum/instruction.md").read_text() == "<!-- our-canary GUID 1234 -->\n\nDefine TOTAL.\n"
    for path in (task, tmp_path / "out/sum"):
        with gym.make(FOLDER_ID, path=path, network=False) as env:
            assert (reward_after(env), solve(env)[1]) == (0, 1)
