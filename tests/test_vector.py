from contextlib import closing

import gymnasium as gym
import pytest
from support import SEED_ID, solve


@pytest.mark.parametrize(
    "options",
    [{"vectorization_mode": "sync"}, {"vectorization_mode": "async"},
     {"vectorization_mode": "async", "vector_kwargs": {"context": "spawn"}}],
    ids=["sync", "async", "spawn"],
)  # fmt: skip
def test_vectors_return_the_real_text(make, options):
    single = make()
    instruction, _ = single.reset(seed=0)
    with closing(gym.make_vec(SEED_ID, num_envs=2, **options)) as envs:
        assert envs.reset(seed=[0, 0])[0] == (instruction, instruction)
        first, *_ = envs.step(("echo é漢🙂; echo two", "true"))
        second, _, _, _, info = envs.step((single.unwrapped.reference_actions()[0], "cat"))
        assert (first, second) == (("é漢🙂\ntwo\n", ""), ("", ""))
        assert (list(info["exit_code"]), list(info["running"])) == ([0, -1], [False, True])
        _, rewards, terminated, _, info = envs.step(("submit", "submit"))
        assert (list(rewards), list(terminated), list(info["success"])) == ([1, 0], [True, True], [True, False])
        assert envs.step(("", ""))[0] == (instruction, instruction)
    assert single.step("echo still here")[0] == "still here\n"
    assert solve(single)[1] == 1
