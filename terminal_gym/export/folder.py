"""A task folder: copied if it is Harbor's, and converted if it is in the older format."""

from __future__ import annotations

import json
import re
from typing import Any

from terminal_gym.errors import InputError
from terminal_gym.export.draft import Draft, instruction
from terminal_gym.shell import keys
from terminal_gym.tasks.folders import config, terminal_bench
from terminal_gym.tasks.folders.definition import IDLE, Solution
from terminal_gym.tasks.folders.task import FolderTask
from terminal_gym.tasks.reading import read_yaml

_NOT_FOR_THE_IMAGE = ("task.yaml", "docker-compose.yaml", "solution.sh", "solution.yaml", "tests", terminal_bench.ENTRY)
_DESCRIPTIVE = ("author_name", "author_email", "difficulty", "category", "tags")

# The old script runs as a child, since it may `exit`. If pytest never reports, there is no reward.
_TEST = rf"""#!/bin/bash
mkdir -p /logs/verifier
TEST_DIR=/tests bash /tests/{terminal_bench.ENTRY} >/logs/verifier/output.txt 2>&1
output=$(sed 's/\x1b\[[0-9;]*m//g' /logs/verifier/output.txt)
echo "$output"
tally=$(grep -E '^[= ]*([0-9]+ (subtests )?\w+,? )+in [0-9.]+ ?s' <<<"$output" | tail -n 1)
[[ $tally =~ passed|failed|error ]] || exit 1
failures=$(sed -n '/= short test summary info =/,$p' <<<"$output" | grep -E '^(FAILED|ERROR|XPASS):? ')
[[ $failures || $tally =~ \ (failed|error) ]]
echo $? >/logs/verifier/reward.txt
"""


def draft(task: FolderTask) -> Draft:
    if (task.path / "task.toml").exists():
        return Draft(config.read_toml(task.path / "task.toml"), copies={"": task.path})
    return _converted(task)


def _converted(task: FolderTask) -> Draft:
    machine, (step,) = task.definition.machine, task.steps
    spec, grading, recipe = machine.spec, step.grading, machine.spec.image
    assert recipe
    obstacles = {
        "Compose services or mounts": spec.project,
        "build arguments or a build target": recipe.args or recipe.target,
        f"the {grading.parser} parser": grading.parser != "pytest",
        "tests that need the agent's shell or its ~/.bashrc": grading.preamble,
        "a CMD that Compose leaves in place": machine.command is None and re.search(r"(?im)^\s*CMD\s", recipe.source),
        "a solution that presses keys": step.solution and any(map(_presses_keys, step.solution.actions)),
    }
    if found := [name for name, present in obstacles.items() if present]:
        raise InputError(f"{task.path} has {' and '.join(found)}, which export cannot turn into Harbor's format")
    described = read_yaml(task.path / "task.yaml")
    environment: dict[str, Any] = {
        "build_timeout_sec": recipe.timeout,
        "memory_mb": spec.limits.memory_mb,
        "env": dict(spec.env),
    }
    environment["network_mode"] = "public" if FolderTask(task.path).spec.network else "no-network"
    if machine.healthchecks:
        environment["healthcheck"] = machine.healthchecks[0].model_dump()
    result = Draft(
        {
            "metadata": {key: described[key] for key in _DESCRIPTIVE if isinstance(described.get(key), str | list)},
            "agent": {"timeout_sec": step.seconds} | ({"user": step.user} if step.user else {}),
            "verifier": {"timeout_sec": grading.seconds, "user": "root"},
            "environment": environment | ({"workdir": spec.workdir} if spec.workdir else {}),
        }
    )
    for path in sorted(recipe.context.iterdir()) if recipe.context else ():
        if path.name not in _NOT_FOR_THE_IMAGE or f" {path.name}" in recipe.source.replace("./", ""):
            result.copies[f"environment/{path.name}"] = path
    result.files |= {f"environment/{name}": data for name, data in recipe.replacements.items()}
    result.files |= {f"tests/{name}": file for name, file in grading.tests.tree(grading.entry).items()}
    result.files |= {"instruction.md": instruction(step.instruction, task.canaries), "tests/test.sh": _TEST}
    result.files["environment/Dockerfile"] = recipe.source
    overrides = {"command": machine.command != IDLE and machine.command, "entrypoint": machine.entrypoint}
    if main := {key: argv for key, argv in overrides.items() if argv}:
        result.files["environment/docker-compose.yaml"] = json.dumps({"services": {"main": main}}).replace("$", "$$")
    if step.solution:
        result.files["solution/solve.sh"] = _script(step.solution)
    return result


def _presses_keys(action: str) -> bool:
    return keys.encode(action) is not None or "\x1b" in action


def _script(solution: Solution) -> str:
    body = "\n".join(solution.actions) or solution.files.texts.get(solution.entry)
    if body is None:
        raise InputError(
            f"{solution.files.paths[solution.entry]} is not a text of under 1 MB, so it cannot be exported"
        )
    return f"#!/bin/bash\n{body.removeprefix('#!/bin/bash').lstrip()}\n"
