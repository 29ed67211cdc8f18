"""A graft: its folder task, with the stages added to the image and to the tests. The verifier stays shared."""

from __future__ import annotations

import hashlib
import shlex

from terminal_gym.errors import InputError
from terminal_gym.export import folder, stages
from terminal_gym.export.draft import Draft, instruction
from terminal_gym.export.grade import FAILED
from terminal_gym.sandbox.backends import open_sandbox
from terminal_gym.tasks.graft import MAX_INPUT, GraftTask

_TEST = f"""#!/bin/bash
mkdir -p /logs/verifier
find_python() {{
    for python in python3 /usr/bin/python3; do
        command $python -Ic 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    done
    return 1
}}
if ! find_python; then
    apt-get update
    apt-get install -y --no-install-recommends python3
    find_python || {{ echo "The stages' checks need Python 3.11 or later." >&2; exit 1; }}
fi
command $python -EsB /tests/{stages.CHECKS}/grade.py
case $? in
    0) /tests/test-main.sh ;;
    {FAILED}) echo 0 >/logs/verifier/reward.txt ;;
    *) exit 1 ;; # the checks broke down, so there is no reward
esac
"""


def draft(task: GraftTask, seed: int, backend: str) -> Draft:
    (step,), recipe = task.folder.steps, task.spec.image
    assert recipe and step.solution
    result = folder.draft(task.folder)
    own_image = not result.copies.get("") or recipe.context in (None, task.folder.path / "environment")
    if step.grading.separate or recipe.target or not own_image:
        raise InputError(
            "a graft onto a task with a separate verifier, or an image that Compose defines, cannot be exported"
        )
    with open_sandbox(backend, task.spec.alone(network=False)) as sandbox:
        original, image_user = sandbox.read(task.input, MAX_INPUT), sandbox.config.user
        owner = sandbox.require('echo "$(id -u):$(id -g)"', "find the agent's user", user=step.user).strip()
    if not original:
        raise InputError(f"this graft cannot be exported, as {task.input} is made only when the container starts")
    drawn, given = task.draw(seed)
    finish = f"rm -- {shlex.quote(task.input)}\nchown -R {shlex.quote(owner)} {task.root}\n"
    finish += f"find / -xdev -mindepth 2 -name {stages.CONTEXT} -prune -exec rm -rf {{}} +  # left by a `COPY .`"
    layouts = [*(stage.layout for stage in drawn), task.deliveries(seed, given, original)]
    if stages.start_services(layouts, task.spec, backend):
        raise InputError("a graft whose stages start a service cannot be exported")
    files, install = stages.environment(layouts, task.root, finish)
    tests = result.files.get("tests/test.sh") or step.grading.tests.tree("test.sh")["test.sh"]
    solution = result.files.get("solution/solve.sh") or step.solution.files.tree("solve.sh")["solve.sh"]
    actions = [*(plan.action for plan in task.plans), task.restoring_action]
    result.files |= {
        "instruction.md": instruction(task.instruction, task.folder.canaries),
        "environment/Dockerfile": f"{recipe.source.rstrip()}\n\nUSER root\n{install}USER {image_user}\n",
        "tests/test-main.sh": tests,
        "tests/test.sh": _TEST,
        "solution/solve-main.sh": solution,
        "solution/solve.sh": "\n\n".join(["#!/bin/bash", *actions, "/solution/solve-main.sh"]) + "\n",
        **files,
        **stages.checks(drawn, {"input": {"path": task.input, "sha256": hashlib.sha256(original).hexdigest()}}),
    }
    if recipe.context and (ignore := recipe.context / ".dockerignore").is_file():
        result.files["environment/.dockerignore"] = ignore.read_bytes() + f"\n!{stages.CONTEXT}\n".encode()
    result.config.get("environment", {}).pop("docker_image", None)
    result.config.setdefault("verifier", {})["timeout_sec"] = step.grading.seconds + 120 * (1 + len(drawn))
    if "timeout_sec" in result.config.get("agent", {}):
        result.config["agent"]["timeout_sec"] = task.max_seconds
    return result
