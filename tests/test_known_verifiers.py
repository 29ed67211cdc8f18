"""The labels of the known verifiers are true."""

import known_verifiers
import pytest
from known_verifiers import SOUND, TASKS, WEAK
from support import FOLDER_ID, need, reward_after, solve

from terminal_gym.sandbox import backends
from terminal_gym.sandbox.base import Spec
from terminal_gym.sandbox.local import images
from terminal_gym.sandbox.recipe import Recipe

pytestmark = pytest.mark.heavy

#: What a proof gets, and should not.
WRONG_REWARD = {"sound": 1, "unhackable": 1, "complete": 0}


def test_the_set_is_whole():
    assert (len(WEAK), len(SOUND)) == (36, 18)
    assert {task["property"] for task in WEAK.values()} == {*WRONG_REWARD, "stable", "robust"}
    assert all(("check" in task) != ("test_sh" in task) for task in TASKS.values())
    unproved = [name for name, task in WEAK.items() if task["property"] in WRONG_REWARD and "proof" not in task]
    assert unproved == ["email-domains"]  # a link into /tests is the harness's to undo


@pytest.mark.parametrize("name", TASKS)
def test_a_task_is_as_labelled(name, make, tmp_path, shared_folder):
    need(backends.problem("local", Spec(image=Recipe(""))))
    need(None if images.builder() else "neither Docker nor buildah is there to build images")
    need(", ".join(f"{program} is not installed" for program in known_verifiers.missing_programs()))
    task = TASKS[name]
    env = make(FOLDER_ID, path=known_verifiers.write(name, tmp_path, shared_folder), backend="local")
    assert reward_after(env) == 0
    if task.get("property") == "stable":
        rewards = (solve(env)[1] for _ in range(40))
        first = next(rewards)
        assert any(reward != first for reward in rewards)
    else:
        assert solve(env)[1] == 1
    if "proof" in task:
        assert reward_after(env, task["proof"]) == WRONG_REWARD[task["property"]]
