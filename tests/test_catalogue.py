import os
import subprocess
import sys

import pytest
from support import solve

import terminal_gym
from terminal_gym import registry
from terminal_gym.evolve.base import Candidate
from terminal_gym.evolve.mutation import mutation
from terminal_gym.tasks.difficulty import difficulty

FINGERPRINT = """
import hashlib, terminal_gym
from terminal_gym import registry
record, folder = registry.look_up("TerminalGym/log-triage-g10-length-v0")
task = record.task(folder)
stages = [(stage.case, sorted(stage.layout.files.items())) for stage in task.draw(0)[0]]
print(hashlib.sha256(repr((task.instruction, task.reference_actions(), stages)).encode()).hexdigest()[:16])
"""


@pytest.mark.parametrize("env_id", terminal_gym.env_ids())
def test_reference_scores_1_and_nothing_scores_0(make, env_id):
    env = make(env_id, reward="fraction")
    env.reset(seed=100)
    assert (env.step("submit")[1], solve(env, seed=100)[1]) == (0, 1)


@pytest.mark.parametrize("env_id", terminal_gym.env_ids())
def test_the_record_is_true(env_id):
    record, _ = registry.look_up(env_id)
    if record.parent:
        parent = Candidate(registry.look_up(record.parent)[0].genome)
        assert record.mutation == mutation(parent, Candidate(record.genome))
    assert record.difficulty == difficulty(record.genome)
    assert {gate.status for gate in record.gates} <= {"pass", "n/a"}


@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_an_id_and_a_seed_fix_the_task(hash_seed):
    env = os.environ | {"PYTHONHASHSEED": hash_seed}
    assert subprocess.check_output([sys.executable, "-c", FINGERPRINT], env=env, text=True) == "88d38ff0de29aa80\n"
