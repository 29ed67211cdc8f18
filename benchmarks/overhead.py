"""What a step and a reset cost, each beside its bare counterpart in the same run.

Usage: python benchmarks/overhead.py   (the Docker rows need an engine)
"""

import statistics
import subprocess
import time
import tracemalloc
from collections.abc import Callable
from contextlib import closing

import gymnasium as gym
import pexpect

from terminal_gym.sandbox.docker import engine, images

ENV_ID = "terminal_gym:TerminalGym/log-triage-g00-seed-v0"


def compare(label: str, ours: Callable[[], object], bare: Callable[[], object], rounds: int) -> None:
    """Alternate the two, so that both meet the same load, and print their medians."""
    times: tuple[list[float], list[float]] = ([], [])
    for _ in range(rounds):
        for action, record in zip((ours, bare), times, strict=True):
            start = time.perf_counter()
            action()
            record.append(1000 * (time.perf_counter() - start))
    mine, theirs = map(statistics.median, times)
    print(f"{label:58} {mine:8.2f} ms {theirs:8.2f} ms {mine / theirs:7.2f}x")


def local() -> None:
    argv = ["--norc", "--noediting", "-i"]
    with (
        gym.make(ENV_ID, backend="local", max_steps=9999) as env,
        pexpect.spawn("bash", argv, env={"PS1": "$ "}, echo=False) as bash,
    ):
        bash.delaybeforesend = None
        env.reset(seed=0)
        compare(
            "local step / bare pty round trip",
            lambda: env.step("echo hi"),
            lambda: (bash.sendline("echo hi"), bash.expect_exact("hi\r\n$ ")),
            1000,
        )
        bwrap = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "true"]
        compare("local reset / bare bubblewrap start", env.reset, lambda: subprocess.run(bwrap, check=True), 40)

        def peak_memory(megabytes: int) -> int:
            tracemalloc.start()
            env.step(f"yes | head -c {megabytes}M")
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            return peak

        large, small = peak_memory(20), peak_memory(1)
        label = "peak memory, 20 MB of output / 1 MB"
        print(f"{label:58} {large / 1024:8.0f} KB {small / 1024:8.0f} KB {large / small:7.2f}x")


def docker() -> None:
    with gym.make(ENV_ID, backend="docker", max_steps=9999) as env, closing(engine.connect()) as api:

        def start() -> str:
            config = api.create_host_config(network_mode="none")
            container = api.create_container(images.base_recipe().tag, "sleep 600", host_config=config)["Id"]
            api.start(container)
            return container

        def echo(container: str) -> None:
            api.exec_start(api.exec_create(container, ["bash", "-c", "echo hi"]))

        def run_exec_remove() -> None:
            echo(container := start())
            api.remove_container(container, force=True)

        env.reset(seed=0)
        idle = start()
        try:
            compare("docker step / docker exec", lambda: env.step("echo hi"), lambda: echo(idle), 100)
        finally:
            api.remove_container(idle, force=True)
        compare("docker reset / docker run, exec and remove", env.reset, run_exec_remove, 10)


if __name__ == "__main__":
    local()
    if problem := engine.problem():
        print(f"no Docker rows: {problem}")
    else:
        docker()
