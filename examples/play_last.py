"""Play a lineage's last task twice: doing nothing, then with the reference solution.

Usage: python examples/play_last.py runs/demo
"""

import sys

import gymnasium as gym

import terminal_gym

env_id = terminal_gym.register(sys.argv[1])[-1]
print(f"Playing {env_id}")

with gym.make(env_id) as env:
    instruction, _ = env.reset(seed=0)
    print(f"\n{instruction}")
    _, idle_reward, *_ = env.step("submit")
    print(f"doing nothing scores {idle_reward:g}")

    env.reset(seed=0)
    for action in env.unwrapped.reference_actions():
        env.step(action)
    _, reward, *_ = env.step("submit")
    print(f"the reference scores {reward:g}")

sys.exit(0 if (idle_reward, reward) == (0, 1) else 1)
