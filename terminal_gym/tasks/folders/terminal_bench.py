"""Reads a task in Terminal-Bench's older format: `task.yaml`, with everything in one folder."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, RootModel

from terminal_gym.errors import InputError
from terminal_gym.sandbox.base import TESTS, Limits, Spec
from terminal_gym.shell import keys
from terminal_gym.tasks.base import SUBMIT
from terminal_gym.tasks.folders import compose, layout
from terminal_gym.tasks.folders.definition import Definition, Grading, Machine, Pause, Seconds, Solution, Step
from terminal_gym.tasks.folders.harbor import PROCESSES
from terminal_gym.tasks.folders.payload import Payload
from terminal_gym.tasks.folders.policy import Policy
from terminal_gym.tasks.reading import read_yaml, validate

ENTRY = "run-tests.sh"
COMPOSE_VARIABLES = {
    "T_BENCH_TASK_DOCKER_CLIENT_CONTAINER_NAME": compose.AGENT_CONTAINER,
    "T_BENCH_TASK_DOCKER_CLIENT_IMAGE_NAME": "client",
    "T_BENCH_TASK_DOCKER_NAME_PREFIX": "task",
    "T_BENCH_TEST_DIR": TESTS,
    "T_BENCH_TASK_LOGS_PATH": compose.HOST_LOGS,
    "T_BENCH_TASK_AGENT_LOGS_PATH": compose.HOST_LOGS,
    "T_BENCH_CONTAINER_LOGS_PATH": "/logs",
    "T_BENCH_CONTAINER_AGENT_LOGS_PATH": "/agent-logs",
}

# The format sets no limits, so these are roomy.
_LIMITS = Limits(memory_mb=8192, processes=PROCESSES, disk_mb=20480)
_BUILD_SECONDS = 3600

_STATE = "/tmp/.shell-state"
_SAVE_STATE = f"{{ export -p; printf 'cd -- %q\\n' \"$PWD\"; }} >{_STATE}"
_LOAD_STATE = f"[[ -f {_STATE} ]] && . {_STATE} 2>/dev/null"
_BASHRC = """
while IFS= read -rd '' pair; do export "$pair"; done 2>/dev/null < <(bash -ic 'env -0 >&3' 3>&1 &>/dev/null)
"""


def _whole_characters(text: str) -> str:
    """JSON escapes an emoji in two halves, which PyYAML leaves apart. One half alone cannot be printed."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class Config(BaseModel):
    instruction: Annotated[str, AfterValidator(_whole_characters)]
    parser_name: Literal["pytest", "swebench", "swelancer", "mlebench", "sweperf"] = "pytest"
    max_agent_timeout_sec: Seconds = 360
    max_test_timeout_sec: Seconds = 60
    run_tests_in_same_shell: bool = False


class Keystroke(BaseModel):
    command: Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int | float) else value)]
    min_timeout_sec: Pause = 0
    max_timeout_sec: Pause = 180
    append_enter: bool = True


class Keystrokes(RootModel[Annotated[list[Keystroke], Field(min_length=1, max_length=10_000)]]):
    pass


def read(root: Path, policy: Policy) -> Definition:
    path = root / "task.yaml"
    given = {key: value for key, value in read_yaml(path).items() if value is not None}
    config = validate(Config, given, path, "correct that key")
    if not (root / ENTRY).is_file():
        raise InputError(f"{root} has no {ENTRY}; add one that runs `pytest $TEST_DIR -rA`")
    machine = _machine(root, policy)
    assert machine.spec.image
    # Its shells read ~/.bashrc. Ours do only where the task counts on that, as the agent can write to the file.
    bashrc = ".bashrc" in machine.spec.image.source + config.instruction
    grading = Grading(
        tests=Payload.of(root / "tests", loose={ENTRY: root / ENTRY}),
        entry=ENTRY,
        seconds=config.max_test_timeout_sec,
        network=machine.spec.network,
        user=machine.user if config.run_tests_in_same_shell else "root",
        env={"TEST_DIR": machine.spec.env.get("TEST_DIR", TESTS)},
        parser=config.parser_name,
        preamble=_LOAD_STATE if config.run_tests_in_same_shell else _BASHRC * bashrc,
    )
    step = Step(
        instruction=layout.instruction(config.instruction, path),
        grading=grading,
        solution=_solution(root, config.max_agent_timeout_sec),
        network=machine.spec.network,
        user=machine.user,
        seconds=config.max_agent_timeout_sec,
        prologue="[[ -f ~/.bashrc ]] && PS1=- . ~/.bashrc; :" * bashrc,
        epilogue=_SAVE_STATE * config.run_tests_in_same_shell,
    )
    return Definition(machine, (step,))


def _machine(root: Path, policy: Policy) -> Machine:
    dockerfile, file = root / "Dockerfile", root / "docker-compose.yaml"
    spec = Spec(network=policy.network, limits=_LIMITS)
    if file.is_file():
        reader = compose.Reader(file, root, policy, COMPOSE_VARIABLES, _BUILD_SECONDS)
        return reader.lay_over(Machine(spec, command=None), None)
    if not dockerfile.is_file():
        raise InputError(f"{root} has neither a docker-compose.yaml nor a Dockerfile; add one")
    return Machine(replace(spec, image=layout.recipe(dockerfile, root, _BUILD_SECONDS)))


def _solution(root: Path, seconds: float) -> Solution | None:
    script, typed = root / "solution.sh", root / "solution.yaml"
    if script.is_file():
        return Solution(Payload.of(loose={script.name: script}), script.name, seconds=seconds)
    if not typed.is_file():
        return None
    strokes = validate(Keystrokes, read_yaml(typed, list), typed, "correct that entry").root
    longest = max(max(stroke.min_timeout_sec, stroke.max_timeout_sec) for stroke in strokes)
    return Solution(actions=tuple(as_actions(strokes)), seconds=longest)


def as_actions(strokes: list[Keystroke]) -> list[str]:
    """An action is a key or a whole line, so whatever is typed without Enter is carried into the next line."""
    actions, line = [], ""
    for stroke in strokes:
        key = keys.encode(stroke.command)
        if key and not line:
            actions += [stroke.command, *["Enter"] * stroke.append_enter]
            continue
        line += "" if key == b"\r" else key.decode() if key else stroke.command
        if stroke.append_enter or key == b"\r":
            if line.rstrip().endswith("&") and stroke.min_timeout_sec:  # the pause lets a service come up
                line += f"\nsleep {stroke.min_timeout_sec:g}"
            actions.append(f"command {SUBMIT}" if line.strip() == SUBMIT else line or "Enter")
            line = ""
    return actions + [line] * bool(line)
