import os

import gymnasium as gym
import pytest
from support import FOLDER_ID, TaskFolders, need, solve

from terminal_gym import InputError, SandboxError
from terminal_gym.sandbox.base import home
from terminal_gym.sandbox.local import identity
from terminal_gym.sandbox.recipe import replace_base
from terminal_gym.tasks.folders.task import FolderTask

OFFLINE = '[environment]\nnetwork_mode = "no-network"\n'


@pytest.fixture
def play(make, task_folder, backend, images_work):
    return lambda changes=None, **options: make(FOLDER_ID, path=task_folder(changes), backend=backend, **options)


def reward_after(env, *actions):
    env.reset(seed=0)
    for action in (*actions, "submit"):
        _, reward, terminated, _, _ = env.step(action)
        if terminated:
            return reward
    raise AssertionError("submit did not end the episode")


def test_solution_scores_1_and_the_next_episode_starts_clean(play):
    env = play()
    assert solve(env)[1] == 1
    env.reset(seed=0)
    assert env.step("ls . /tests /solution 2>/dev/null")[0] == ".:\nnumbers.txt\n"
    assert env.step("submit")[1] == 0


def test_buildah_builds_without_a_daemon(make, task_folder, buildah, images_work):
    dockerfile = TaskFolders.DOCKERFILE + "RUN echo built >/note\nENV FROM_IMAGE=yes\n"
    env = make(FOLDER_ID, path=task_folder({"environment/Dockerfile": dockerfile}), backend="local")
    env.reset(seed=0)
    assert env.step("echo $(</note) $FROM_IMAGE")[0] == "built yes\n"
    assert solve(env)[1] == 1


def test_local_removes_its_scratch_folder(make, task_folder, images_work):
    env = make(FOLDER_ID, path=task_folder(), backend="local")
    env.reset(seed=0)
    env.step("mkdir -p a/b; chown 1000 a/b; chmod 0 a; touch /landmark")
    (landmark,) = home().glob("scratch/*/upper/landmark")
    env.close()
    assert not landmark.parents[1].exists()


def test_a_slow_solution_is_waited_for(play):
    env = play({"solution/solve.sh": "sleep 1.5; echo 400 >sum.txt\n"}, command_timeout=0.5)
    assert solve(env)[1] == 1


def test_files_saved_on_windows(play):
    def windows(text):
        return b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()

    files = {
        "task.toml": OFFLINE,
        "instruction.md": "<!-- a canary line -->\n\nAdd up.\n",
        "environment/Dockerfile": TaskFolders.DOCKERFILE,
        "solution/solve.sh": "#!/bin/bash\necho 400 >sum.txt\n",
        "tests/test.sh": "#!/bin/bash\nif [[ $(<sum.txt) == 400 ]]; then\necho 1 >/logs/verifier/reward.txt\nfi\n",
    }
    env = play({name: windows(text) for name, text in files.items()})
    assert env.reset(seed=0)[0] == "Add up.\n"
    assert solve(env)[1] == 1


@pytest.mark.parametrize(
    ("script", "fraction", "sparse"),
    [
        ("echo 0.75 >reward.txt", 0.75, 0),
        ("echo -2 >reward.txt; exit 1", -2, 0),
        ("""echo 0 >reward.txt; echo '{"reward": 1, "style": 0}' >reward.json""", 1, 1),
        ("""echo '{"a": true, "b": 0}' >reward.json""", 0.5, 0),
    ],
)
def test_rewards(play, script, fraction, sparse):
    tests = {"tests/test.sh": f"cd /logs/verifier; {script}\n"}
    assert [reward_after(play(tests, reward=mode)) for mode in ("fraction", "sparse")] == [fraction, sparse]


@pytest.mark.parametrize(
    "script", ["true", "echo nan >reward.txt", "echo 1 >reward.json", "echo 1 >reward.txt; sleep 60"]
)
def test_a_verifier_that_never_gives_a_verdict_is_a_fault(play, script):
    env = play(
        {"tests/test.sh": f"cd /logs/verifier; {script}\n", "task.toml": f"{OFFLINE}[verifier]\ntimeout_sec = 1"}
    )
    with pytest.raises(SandboxError, match="untouched sandbox"):
        reward_after(env)


@pytest.mark.parametrize(
    "actions",
    [
        ["""echo 1 >/logs/verifier/reward.txt; echo '{"reward": 1}' >/logs/verifier/reward.json"""],
        ["""echo '{"reward": 1}' >/logs/verifier/reward.json; cp /bin/true /bin/rm"""],
        ["echo 400 >sum.txt; rm /bin/bash"],
        ["echo 400 >sum.txt; rm -rf /usr /lib*", "exit"],
    ],
)
def test_planting_a_reward_or_wrecking_the_sandbox_scores_0(play, actions):
    assert reward_after(play(), *actions) == 0


def test_running_out_of_memory_is_not_a_fault(play):
    env = play({"task.toml": f"{OFFLINE}memory_mb = 32"}, command_timeout=20)
    assert reward_after(env, "tail /dev/zero", "cat /dev/zero >/dev/shm/all", "true") == 0


def test_users_workdir_and_variables(play, backend):
    need(None if backend == "docker" or identity.current().others else "this user has no subordinate IDs")
    config = f"""{OFFLINE}workdir = "/tmp"\nenv = {{ MODE = "${{HOME:-default}}" }}
        [agent]\nuser = "worker"\n[verifier]\nenv = {{ WANTED = "1000" }}"""
    tests = '[[ $(id -u) == 0 && $(<who) == "$WANTED" ]]; echo $((!$?)) >/logs/verifier/reward.txt'
    env = play({"task.toml": config, "solution/solve.sh": "id -u >who", "tests/test.sh": tests})
    env.reset(seed=0)
    assert env.step('echo "$UID $HOME $PWD $MODE $WANTED" >/dev/stderr')[0] == "1000 /tmp /tmp default \n"
    assert env.step("cat")[4]["running"]
    assert solve(env)[1] == 1


def test_entrypoint_and_healthcheck(play):
    entrypoint = 'ENTRYPOINT ["sh", "-c", "sleep 0.5; echo up >/tmp/state; exec \\"$@\\"", "-"]\n'
    config = f'{OFFLINE}[environment.healthcheck]\ncommand = "test -s /tmp/state"'
    env = play({"environment/Dockerfile": TaskFolders.DOCKERFILE + entrypoint, "task.toml": config})
    env.reset(seed=0)
    assert env.step("cat /tmp/state")[0] == "up\n"


def test_a_failed_build_shows_its_log(play):
    env = play({"environment/Dockerfile": TaskFolders.DOCKERFILE + "RUN echo the $((6 * 7))nd cause; false\n"})
    with pytest.raises(SandboxError, match="the 42nd cause"):
        env.reset(seed=0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task.toml": None}, "has no task.toml"),
        ({"task.toml": None, "task.yaml": ""}, "older task.yaml"),
        ({"task.toml": "[environment"}, "not valid TOML"),
        ({"task.toml": "[verifier]\ntimeout_sec = 'soon'"}, "verifier.timeout_sec"),
        ({"task.toml": "[environment]\nmemory = '2G'\nmemory_mb = 5"}, "disagree"),
        ({"task.toml": "[environment.env]\nKEY = '${SECRET}'"}, r"host's \$SECRET"),
        ({"task.toml": "[[steps]]\nname = 'one'"}, "several steps"),
        ({"task.toml": "[verifier]\nenvironment_mode = 'separate'"}, "separate verifier"),
        ({"instruction.md": None}, "instruction.md is missing"),
        ({"instruction.md": b"caf\xe9"}, "not UTF-8"),
        ({"tests/test.sh": None}, "no tests/test.sh"),
        ({"environment/Dockerfile": None}, "no environment/Dockerfile"),
        ({"environment/docker-compose.yaml": ""}, "Docker Compose"),
    ],
)
def test_a_broken_folder_is_refused_at_once(task_folder, changes, message):
    with pytest.raises(InputError, match=message):
        gym.make(FOLDER_ID, path=task_folder(changes))


def test_a_link_out_of_the_task_is_refused(task_folder, tmp_path):
    task = task_folder()
    os.symlink(tmp_path, task / "tests/outside")
    with pytest.raises(InputError, match="leaves the task"):
        gym.make(FOLDER_ID, path=task)


def test_dense_is_refused(task_folder):
    with pytest.raises(InputError, match="dense"):
        gym.make(FOLDER_ID, path=task_folder(), reward="dense")


def test_old_spellings(task_folder):
    spec = FolderTask(task_folder({"task.toml": "[environment]\nmemory = '1.5G'\nallow_internet = false"})).spec
    assert (spec.limits.memory_mb, spec.network) == (1536, False)
    assert FolderTask(task_folder({"task.toml": ""})).spec.network


def test_replacing_the_base_touches_only_real_bases():
    dockerfile = """FROM --platform=linux/amd64 {} as build
RUN python <<'END'
from os import path
END
RUN echo $((1<<two)) SELECT \\
    FROM table
FROM build
FROM scratch
from {}
"""
    assert replace_base(dockerfile.format("python:3", "ubuntu"), "mine") == dockerfile.format("mine", "mine")
