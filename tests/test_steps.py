"""Tasks of several steps, and separate verifiers."""

import time

import pytest
from support import OFFLINE, TaskFolders, cli, end_after, reward_after, reward_if, solve

from terminal_gym import SandboxError


def two_steps(first="", second="", top="", **more):
    return {
        "task.toml": f'{top}\n{OFFLINE}[[steps]]\nname = "one"\n{first}\n[[steps]]\nname = "two"\n{second}\n',
        "tests/test.sh": reward_if("[[ $(<sum.txt) == $(</tests/wanted) ]]"),
        "steps/one/instruction.md": "Add up.",
        "steps/one/tests/wanted": "400",
        "steps/two/instruction.md": "Add the bonus.",
        "steps/two/tests/wanted": "407",
        "steps/two/workdir/setup.sh": "echo 7 >bonus",
        "steps/two/solution/solve.sh": "echo $(($(<sum.txt) + $(<bonus))) >sum.txt",
        **more,
    }


def test_submit_brings_the_next_instruction(play):
    env = play(two_steps())
    assert env.reset(seed=0)[0] == "Add up."
    assert env.step("cat bonus; KEPT=yes; echo 400 >sum.txt")[0].startswith("cat: bonus: No such file")
    assert env.step("submit")[:4] == ("Add the bonus.", 0, False, False)
    assert env.step("echo $KEPT $(<bonus) $(ls -A /tests /logs/verifier 2>/dev/null | grep -v :)")[0] == "yes 7\n"
    _, reward, terminated, _, info = env.step("submit")
    assert (reward, terminated, info["checks"]) == (0, True, {"one/reward": True, "two/reward": False})
    assert info["rewards"] == {"reward": 0.5}


def test_the_reference_submits_between_steps(play, task_folder, backend):
    assert solve(play(two_steps()))[1] == 1
    assert cli("check", task_folder(two_steps()), "--backend", backend).returncode == 0


@pytest.mark.parametrize(("strategy", "reward"), [("mean", 0.5), ("final", 1)])
def test_strategies(play, strategy, reward):
    env = play(two_steps(top=f'multi_step_reward_strategy = "{strategy}"'), reward="fraction")
    assert reward_after(env, "submit", "echo 407 >sum.txt") == reward


@pytest.mark.parametrize("least", ["1", "{ reward = 0.5 }"])
def test_falling_short_ends_the_task(play, least):
    assert end_after(play(two_steps(f"min_reward = {least}")))[4]["checks"] == {"one/reward": False}


@pytest.mark.parametrize("way_out", ["true", "mkdir -p bonus"], ids=["runs out of steps", "spoils the set-up"])
def test_ending_early_does_not_keep_the_mean_high(play, way_out):
    env = play(two_steps(), reward="fraction", max_steps=2 if way_out == "true" else 9)
    assert reward_after(env, "echo 400 >sum.txt", way_out) == 0.5


def test_the_steps_after_a_spoilt_one_count_too(play):
    more = {"steps/three/instruction.md": "Rest.", "steps/three/tests/wanted": "400"}
    env = play(two_steps(second='[[steps]]\nname = "three"', **more), reward="fraction")
    assert reward_after(env, "echo 400 >sum.txt; mkdir bonus") == pytest.approx(1 / 3)


def test_a_step_that_can_never_begin_is_a_fault(play):
    env = play(two_steps(second='healthcheck = { command = "echo ill; false", retries = 0 }'))
    with pytest.raises(SandboxError, match="ill"):
        reward_after(env)


def test_each_step_has_its_time_and_user(play, several_users):
    env = play(two_steps("agent.timeout_sec = 0.1", 'agent.user = "worker"', **{"steps/two/workdir/setup.sh": "true"}))
    env.reset(seed=0)
    time.sleep(0.2)
    assert env.step("true")[0] == "[time is up for that step]\nAdd the bonus."
    assert env.step("echo $UID")[0] == "1000\n"


def test_play_goes_through_the_steps(task_folder, images_work):
    done = cli("play", task_folder(two_steps()), input="echo 400 >sum.txt\nsubmit\necho 407 >sum.txt\nsubmit\n")
    assert (done.returncode, "Add the bonus." in done.stdout) == (0, True)


SEPARATE = f"""artifacts = [{{ source = "/app", exclude = ["*.tmp"] }}, "/tmp/state"]
{OFFLINE}[verifier]\nenvironment_mode = "separate"\n[[verifier.collect]]\ncommand = "echo hooked >/tmp/state"\n"""


@pytest.mark.parametrize("own_image", [False, True])
def test_a_separate_verifier_gets_only_the_artifacts(play, own_image):
    found = "$(echo /app/* /logs/artifacts/* /tmp/other* $(cat /app/sum.txt /tmp/state))"
    wanted = "/app/sum.txt /logs/artifacts/a /tmp/other* 400 hooked"
    files = {"task.toml": SEPARATE, "tests/test.sh": reward_if(f'[[ {found} == "{wanted}" ]]')}
    if own_image:
        files["tests/Dockerfile"] = "FROM scratch\nADD rootfs.tar /\nCOPY test.sh /tests/\nRUN chmod +x /tests/*\n"
    work = "rm numbers.txt; touch a.tmp /tmp/other /logs/artifacts/a; cp /bin/true /bin/cat"
    env = play(files)
    assert reward_after(env, work, "echo 400 >sum.txt") == 1
    assert reward_after(env, work, "echo 401 >sum.txt") == 0


def test_an_artifact_cannot_link_to_the_answer(play):
    tests = reward_if("[[ $(<sum.txt) == $(</tests/answer) ]]")
    env = play({"task.toml": SEPARATE, "tests/answer": "400", "tests/test.sh": tests})
    assert reward_after(env, "ln -s /tests/answer sum.txt") == 0


def test_the_verifiers_image_is_built_before_the_episode(play):
    env = play({"task.toml": SEPARATE, "tests/Dockerfile": TaskFolders.DOCKERFILE})
    with pytest.raises(SandboxError, match=r"numbers\.txt"):
        env.reset(seed=0)
