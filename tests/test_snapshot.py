import pickle
from dataclasses import replace

import gymnasium as gym
import pytest
from support import FOLDER_ID, OFFLINE, SEED_ID, TWO_STAGES_ID, reward_if

from terminal_gym import InputError

LISTING = "find {} -printf '%p %y %m %U %l %s %Ts\\n' | awk '$2 == \"d\" {{ NF -= 2 }} 1' | sort"
ODD_FILES = """mkdir -p 'a b/deep' empty; echo one >$'a b/new\\nline'; ln -s ../nowhere link; echo two >secret
chmod 600 secret; ln secret twin; mkfifo pipe; touch -d 2001-02-03 secret"""


def restored(env, snapshot):
    return env.reset(options={"snapshot": pickle.loads(pickle.dumps(snapshot))})


def test_files_directory_and_exports_come_back_any_number_of_times(make, backend):
    env, other = make(backend=backend), make(backend=backend)
    instruction, _ = env.reset(seed=7)
    env.step(f"cd /tmp; {ODD_FILES}; rm /app/*/logs/*1.log; cd 'a b'; export NOTE=$'é\\n\"$x\\e'; unset PAGER; own=1")
    look = LISTING.format("/app /tmp") + "; cat /app/*/logs/* /tmp/twin | cksum; printf '%q\\n' \"$NOTE\" ${PAGER-no}"
    seen, snapshot = env.step(look)[0], env.unwrapped.snapshot()
    for target in (other, env, other):
        assert restored(target, snapshot) == (instruction, {"exit_code": 0, "running": False, "cwd": "/tmp/a b"})
        assert target.step(look)[0] == seen
        assert target.step("echo ${own-not kept}; rm -r /app/*")[0] == "not kept\n"


def test_the_agent_sees_nothing_of_it(make):
    env = make()
    env.reset(seed=0)
    env.step("(exit 7)")
    env.unwrapped.snapshot()
    assert env.step("echo $?; ls -A /tmp")[0] == "7\n"


@pytest.mark.docker
def test_it_moves_between_backends(make, docker):
    env, other = make(backend="local"), make(backend="docker")
    env.reset(seed=3)
    env.step(env.unwrapped.reference_actions()[0])
    restored(other, env.unwrapped.snapshot())
    restored(env, other.unwrapped.snapshot())
    assert (other.step("submit")[1], env.step("submit")[1]) == (1, 1)


def test_it_keeps_its_seed_and_dense_pays_only_for_what_is_new(make):
    env, dense = make(TWO_STAGES_ID), make(TWO_STAGES_ID, reward="dense")
    env.reset(seed=5)
    first, second = env.unwrapped.reference_actions()
    env.step(first)
    dense.reset(seed=6, options={"snapshot": env.unwrapped.snapshot()})
    assert [dense.step(action)[1] for action in ("true", second, "submit")] == [0, 0.5, 0]


def test_changes_to_the_image_come_back(play, task_folder, several_users):
    image = task_folder.DOCKERFILE + "RUN mkdir -p /data/old /was-folder/x && touch /data/old/x /data/kept /was-file\n"
    env = play({"environment/Dockerfile": image})
    env.reset(seed=0)
    env.step(f"{ODD_FILES}; chown 1000 secret; rm -r numbers.txt /data/old /was-*; mkdir /data/old /was-file")
    env.step("touch /data/old/y /was-folder; chmod 700 /data; echo 400 >sum.txt")
    look = LISTING.format("/app /data /was-*")
    seen, snapshot = env.step(look)[0], env.unwrapped.snapshot()
    restored(env, snapshot)
    assert (env.step(look)[0], env.step("submit")[1]) == (seen, 1)


@pytest.mark.parametrize(("first", "greeting"), [("true", "changed"), ("mkdir /made", "hello")])
def test_services_start_again_and_the_agents_processes_do_not(play, task_folder, first, greeting):
    entrypoint = f"""#!/bin/bash
        set -e; {first}; mkdir -p /var/log; echo fresh >/var/log/state; rm -f /ask.fifo; mkfifo /ask.fifo
        greeting=$(</app/greeting); while :; do echo $greeting >/ask.fifo; sleep 0.1; done &
        exec "$@"
    """
    image = task_folder.DOCKERFILE + 'COPY start /\nRUN echo hello >greeting\nENTRYPOINT ["bash", "/start"]\n'
    env = play({"environment/Dockerfile": image, "environment/start": entrypoint})
    env.reset(seed=0)
    env.step("echo changed >greeting; echo mine >/var/log/state; sleep 4242 &")
    restored(env, env.unwrapped.snapshot())
    assert (
        env.step("head -n1 /ask.fifo; cat /var/log/state; grep -las '424[2]' /proc/*/cmdline")[0]
        == f"{greeting}\nmine\n"
    )


def test_it_keeps_the_step_and_earlier_verdicts(play):
    steps = {f"steps/{name}/instruction.md": f"Do {name}." for name in ("one", "two")}
    steps |= {f"steps/{name}/tests/test.sh": reward_if(f"[[ -f {name} ]]") for name in ("one", "two")}
    config = f'{OFFLINE}[[steps]]\nname = "one"\n[[steps]]\nname = "two"\n'
    steps["steps/two/workdir/setup.sh"] = "mkdir /made"
    env = play(steps | {"task.toml": config}, reward="fraction")
    env.reset(seed=0)
    env.step("submit")
    env.step("touch one two")
    assert (restored(env, env.unwrapped.snapshot())[0], env.step("submit")[1]) == ("Do two.", 0.5)


def test_what_cannot_be_done_is_refused_and_the_episode_goes_on(make, task_folder):
    env = make(SEED_ID)
    with pytest.raises(gym.error.ResetNeeded):
        env.unwrapped.snapshot()
    env.reset(seed=0)
    snapshot = env.unwrapped.snapshot()
    env.step("cat")
    with pytest.raises(InputError, match="running program"):
        env.unwrapped.snapshot()
    for wrong, message in (("text", "is a str"), (replace(snapshot, format=2), "format 2")):
        with pytest.raises(InputError, match=message):
            restored(env, wrong)
    with pytest.raises(InputError, match="pass a dict"):
        env.reset(options=snapshot)
    assert env.step("still here")[0] == "still here\n"
    for other in (make(TWO_STAGES_ID), make(FOLDER_ID, path=task_folder())):
        with pytest.raises(InputError, match="another task"):
            restored(other, snapshot)
