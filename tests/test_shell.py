"""The shell's contract, as scripted episodes. A step has `send`, and what must hold after it."""

import json
import os
import resource
import signal
import tracemalloc

import pytest
from support import ROOT

from terminal_gym.sandbox.local.processes import LocalProcesses

CASES = [
    json.loads(line)
    for path in sorted((ROOT / "tests/data").glob("shell_*.jsonl"))
    for line in path.read_bytes().splitlines()
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(make, backend, case):
    env = make(backend=backend, command_timeout=case.get("timeout", 2))
    env.reset(seed=0)
    for step in case["steps"]:
        output, _, _, _, info = env.step(step["send"])
        seen = {"equals": output.rstrip("\n"), **info}
        wanted = {key: step[key] for key in seen if key in step}
        assert {key: seen[key] for key in wanted} == wanted, step["send"][:200]
        assert [text for text in step.get("contains", []) if text not in output] == [], output[:500]
        assert [text for text in step.get("lacks", []) if text in output] == []
        assert len(output) <= 16_000


# Each prints `late` if it is left alone for 20 s, so a step that lacks it came back before its timeout.
WAITERS = [
    "cat | sort",
    "read -r x </dev/tty",
    "read -r -t 60 x",
    "python3 -c 'import select; select.select([0], [], [])'",
    "python3 -c 'import select; p = select.poll(); p.register(0, select.POLLIN); p.poll()'",
    "python3 -c 'import select; p = select.epoll(); p.register(0, select.EPOLLIN); p.poll()'",
    "python3 -c 'import threading; threading.Thread(target=input).start()'",
]
SLEEPERS = [
    "sleep 0.6 | cat",
    "read -r -t 0.05 x; sleep 0.3",
    "python3 -c 'import select; select.select([], [], [], 0.6)'",
    "python3 -c 'import asyncio; asyncio.run(asyncio.sleep(0.6))'",
    'python3 -c \'import subprocess; subprocess.run(["sleep", "0.6"], capture_output=True)\'',
    "script -qc 'sleep 0.6' /dev/null",
]


def assert_noticed(env, command):
    env.reset(seed=0)
    output, _, _, _, info = env.step(f"(sleep 20; echo late) & {command}")
    assert info["running"]
    assert "late" not in output


@pytest.mark.parametrize("command", WAITERS)
def test_notices_a_wait_for_input(make, backend, command):
    assert_noticed(make(backend=backend, command_timeout=30), command)


@pytest.mark.parametrize("command", ["cat", "python3 -q"])
def test_notices_it_where_system_calls_cannot_be_seen(make, monkeypatch, command):
    read = LocalProcesses.read
    monkeypatch.setattr(LocalProcesses, "read", lambda self, name: {} if "syscall" in name else read(self, name))
    assert_noticed(make(backend="local", command_timeout=30), command)


def test_other_waits_are_not_waits_for_input(make, backend):
    env = make(backend=backend)
    env.reset(seed=0)
    assert [command for command in SLEEPERS if env.step(command)[4]["running"]] == []


def test_the_largest_action_arrives_whole(make, backend):
    env = make(backend=backend)
    env.reset(seed=0)
    body = ("é\t'\\" * 20 + "\n") * 10_000
    assert env.step(f"wc -c <<'END'\n{body}END")[0] == f"{len(body.encode())}\n"


@pytest.mark.parametrize("flood", ["head -c 30M /dev/zero | tr '\\0' x", "yes | head -c 10M"])
def test_memory_is_flat_under_a_flood(make, flood):
    env = make(backend="local")
    env.reset(seed=0)
    tracemalloc.start()
    try:
        output, _, _, _, info = env.step(flood)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert info["exit_code"] == 0
    assert "characters cut" in output
    assert peak < 3 << 20


def test_interrupts_work_for_a_trainer_that_ignores_them(make):
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        env = make(backend="local")
        env.reset(seed=0)
    finally:
        signal.signal(signal.SIGINT, previous)
    env.step("cat")
    assert env.step("C-c")[4]["exit_code"] == 130


def test_descriptors_past_1024(make):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    held = [os.open(os.devnull, os.O_RDONLY) for _ in range(1100)]
    try:
        env = make(backend="local")
        env.reset(seed=0)
        assert env.step("echo hi")[0] == "hi\n"
    finally:
        for descriptor in held:
            os.close(descriptor)
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
