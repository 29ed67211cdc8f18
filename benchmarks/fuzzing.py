"""What a default `fuzz` of a composed seed task costs, in resets of that task. Both use one sandbox at a time.

Usage: python benchmarks/fuzzing.py [ID]
"""

import statistics
import sys
import time

import gymnasium as gym

from terminal_gym import targets
from terminal_gym.fuzzing import search

ROUNDS, RESETS = 3, 30


def seconds(action) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def main(env_id: str = "TerminalGym/log-triage-g00-seed-v0") -> None:
    resets, runs = [], []
    with gym.make(env_id, backend="local") as env:
        for seed in range(ROUNDS):
            resets += [seconds(env.reset) for _ in range(RESETS)]
            task, options = targets.load(env_id).candidate.task, search.Options(seed=seed, backend="local")
            runs.append(seconds(lambda task=task, options=options: search.fuzz(task, options)))
    run, reset = statistics.median(runs), statistics.median(resets)
    print(f"fuzz {run:.1f} s, reset {1000 * reset:.0f} ms: {run / reset:.0f} resets")


if __name__ == "__main__":
    main(*sys.argv[1:])
