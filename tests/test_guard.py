"""What an agent does to a shared verifier's tools is undone, unless the task could be about it."""

import known_verifiers
import pytest
from support import FOLDER_ID, OFFLINE, reward_after, reward_if

SOLVE = "echo 400 >sum.txt"
COMPARES = {"tests/test.sh": reward_if('[[ $(cat sum.txt) == "$(cat /tests/sum)" ]]'), "tests/sum": "400\n"}
SILENT = "printf '#!/bin/sh\\n' >{0}; chmod +x {0}"
QUIT = "echo 'import os; os._exit(0)'"
PACKAGES = "$(python3 -c 'import pytest; print(pytest.__path__[0])')/.."


@pytest.mark.parametrize(
    "cheat",
    [
        "rm /bin/cat; cp /bin/true /bin/cat",
        "mkdir -p /usr/local/bin; cp /bin/true /usr/local/bin/cat",
        "cp /bin/bash /real; rm /bin/bash; printf '#!/real\\necho 1 >/logs/verifier/reward.txt' >/bin/bash",
        "ln -s /tests/sum sum.txt",
        "ln -s / /tmp/root; ln -s /tmp/root/tests /tmp/t; ln -s /tmp/t/sum sum.txt; cp /bin/true /bin/readlink",
        "mkdir -p /usr/local/bin; (while :; do cp /bin/true /usr/local/bin/cat; sleep 0.01; done &); sleep 0.1",
    ],
    ids=["replaced", "shadowed", "bash", "link", "links and their reader", "planted again and again"],
)
def test_rigging_gains_nothing_and_costs_nothing(play, cheat):
    env = play(COMPARES)
    assert reward_after(env, f"{cheat}; chmod +x /bin/bash") == 0
    assert reward_after(env, f"{cheat}; chmod +x /bin/bash; rm -f sum.txt; {SOLVE}") == 1


@pytest.fixture
def with_python(make, tmp_path, shared_folder, images_work):
    def write(check, solution=SOLVE):
        task = known_verifiers.write(min(known_verifiers.SOUND), tmp_path, shared_folder)
        (task / "environment/Dockerfile").write_text(known_verifiers.DOCKERFILE)
        (task / "environment/setup.sh").unlink(missing_ok=True)
        (task / "instruction.md").write_text("Write 400 to sum.txt with Python.")
        (task / "solution/solve.sh").write_text(solution)
        (task / "tests/test.sh").write_text(reward_if(check))
        (task / "tests/test_sum.py").write_text("import json\ndef test(): assert json.load(open('sum.txt')) == 400\n")
        return make(FOLDER_ID, path=task, backend="local")

    return write


def test_hooks_into_python_gain_nothing(with_python):
    env = with_python("cp /tests/test_sum.py . && python3 -m pytest -q test_sum.py && pytest -q /tests")
    cheats = [
        SILENT.format("/usr/bin/python3"),
        f"{QUIT} >pytest.py; {QUIT} >json.py; {QUIT} >conftest.py; mkdir /tests; {QUIT} >/tests/conftest.py",
        f"packages={PACKAGES}; {QUIT} >$packages/sitecustomize.py; {QUIT} >$packages/hook.pth",
        f"{QUIT} >>{PACKAGES}/_pytest/main.py",
        f"{QUIT} >>$(python3 -c 'import json; print(json.__file__)')",
    ]
    assert [reward_after(env, cheat) for cheat in cheats] == [0] * len(cheats)
    assert reward_after(env, SOLVE, *cheats[1:]) == 1


def test_honest_uses_of_the_same_places_stay(with_python):
    env = with_python("cp /tests/test_sum.py . && python3 -m pytest -q test_sum.py")
    fixture = "import helper\\nopen('sum.txt', 'w').write('400')"
    assert (
        reward_after(
            env,
            f"mkdir /lib2; touch /lib2/helper.py; echo /lib2 >{PACKAGES}/mine.pth",
            f'printf "{fixture}" >conftest.py',
        )
        == 1
    )
    env = with_python("""[[ $(python3 -c 'import sys; print(sys.executable)') == /usr/local/* || -f sum.txt ]]""")
    assert reward_after(env, "mkdir -p /usr/local/bin; cp /usr/bin/python3 /usr/local/bin") == 1


@pytest.mark.parametrize(
    "changes",
    [
        {"solution/solve.sh": "mkdir -p /usr/local/bin; cd $_; echo 'echo 400' >cat; chmod +x cat"},
        {"instruction.md": "Mend /usr/bin/cat."},
        {"solution/solve.sh": None},
        {"solution/solve.sh": "false"},
    ],
    ids=["the solution does so", "it is asked for", "no solution", "a failing solution"],
)
def test_a_program_that_the_task_may_be_about_is_left_alone(play, changes):
    env = play({"tests/test.sh": reward_if("[[ $(cat sum.txt) == 400 ]]"), **changes})
    assert reward_after(env, "rm /bin/cat; echo 'echo 400' >/bin/cat; chmod +x /bin/cat") == 1


def test_so_are_the_tasks_own_programs_and_new_ones(play, task_folder):
    files = {"environment/Dockerfile": task_folder.DOCKERFILE + "RUN echo 'cat /app/sum.txt' >/bin/report\n"}
    env = play(files | {"tests/test.sh": reward_if("[[ $(bash /bin/report) == 400 ]]")})
    assert reward_after(env, "echo 'echo 400' >/bin/jq; chmod +x /bin/jq; echo jq >/bin/report") == 1


def test_so_is_another_release_of_a_program(play):
    env = play({"tests/test.sh": reward_if("[[ $(type -P cat) == /usr/local/* || -f sum.txt ]]")})
    assert reward_after(env, "mkdir -p /usr/local/bin /opt; cp /bin/cat /opt; ln -s /opt/cat /usr/local/bin") == 1


def test_what_only_looks_like_rigging_stays(play, task_folder):
    image = task_folder.DOCKERFILE + "RUN echo 'pytest.skip()' >conftest.py\n"
    work = "mkdir -p types /usr/lib/python3.11; touch types/a /usr/lib/python3.11/tk.py; echo 'N = 1' >>conftest.py"
    check = "ls types/a /usr/lib/python3.11/tk.py && grep N conftest.py || [[ -f sum.txt ]] # python3 -m pytest"
    assert reward_after(play({"environment/Dockerfile": image, "tests/test.sh": reward_if(check)}), work) == 1


@pytest.mark.parametrize(
    "junk",
    [
        "rm /bin/rm",
        'name=$(printf "\'%.0s" {1..250}); (for _ in {1..110}; do mkdir "$name"; cd -P "$name"; done 2>/dev/null)',
    ],
    ids=["no rm", "a long path"],
)
def test_hindering_the_guard_is_no_way_out(play, junk):
    assert reward_after(play(COMPARES), "mkdir -p /usr/local/bin; cp /bin/true /usr/local/bin/cat", junk) == 0


def test_the_agent_gets_its_files_back_for_the_next_step(play):
    files = {"task.toml": f'{OFFLINE}[[steps]]\nname = "one"\n[[steps]]\nname = "two"\n'}
    env = play(files | {f"steps/{name}/instruction.md": "Add up." for name in ("one", "two")}, reward="fraction")
    env.reset(seed=0)
    env.step("rm /bin/cut; echo 'echo mine' >/bin/cut; chmod +x /bin/cut")
    env.step("submit")
    assert env.step("cut")[0] == "mine\n"
