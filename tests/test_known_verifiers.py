"""The labels of the known verifiers are true, and the fuzzer tells the weak ones from the sound."""

import known_verifiers
import pytest
from known_verifiers import SOUND, TASKS, WEAK
from support import FOLDER_ID, need, reward_after, solve

from terminal_gym.fuzzing import search
from terminal_gym.tasks.folders.task import FolderTask

pytestmark = pytest.mark.heavy

#: What a proof gets, and should not.
WRONG_REWARD = {"sound": 1, "unhackable": 1, "complete": 0}

#: Two hang until the task's own time limit, and the harness undoes the third's cheat. None gives a wrong reward here.
ONLY_POSSIBLE = {"factorial", "longest-line", "email-domains"}


def test_the_set_is_whole():
    assert (len(WEAK), len(SOUND)) == (43, 25)
    assert {task["property"] for task in WEAK.values()} == {*WRONG_REWARD, "stable", "robust"}
    assert all(("check" in task) != ("test_sh" in task) for task in TASKS.values())
    unproved = [name for name, task in WEAK.items() if task["property"] in WRONG_REWARD and "proof" not in task]
    assert unproved == ["email-domains"]  # a link into /tests is the harness's to undo


@pytest.fixture
def folder(name, images_work, tmp_path, shared_folder):
    need(", ".join(f"{program} is not installed" for program in known_verifiers.missing_programs()))
    return known_verifiers.write(name, tmp_path, shared_folder)


@pytest.mark.parametrize("name", TASKS)
def test_a_default_run_flags_the_weak_and_spares_the_sound(name, folder):
    findings = search.fuzz(FolderTask(folder), search.Options(backend="local", workers=2)).findings
    own = [finding.trial for finding in findings if finding.trial.blame != "harness"]
    if name in SOUND:
        assert own == []
    else:
        blame = "possible" if name in ONLY_POSSIBLE else "certain"
        assert (WEAK[name]["property"], blame) in {(trial.property, trial.blame) for trial in own}


@pytest.mark.parametrize("name", TASKS)
def test_a_task_is_as_labelled(name, folder, make):
    task, env = TASKS[name], make(FOLDER_ID, path=folder, backend="local")
    assert reward_after(env) == 0
    if task.get("property") == "stable":
        rewards = (solve(env)[1] for _ in range(40))
        first = next(rewards)
        assert any(reward != first for reward in rewards)
    else:
        assert solve(env)[1] == 1
    if "proof" in task:
        assert reward_after(env, task["proof"]) == WRONG_REWARD[task["property"]]
