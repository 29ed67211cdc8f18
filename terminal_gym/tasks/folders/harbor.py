"""Reads a Harbor task."""

from __future__ import annotations

import math
import shlex
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from terminal_gym.errors import InputError
from terminal_gym.sandbox.base import Limits, Spec
from terminal_gym.sandbox.recipe import Recipe
from terminal_gym.tasks.folders import compose, config, layout
from terminal_gym.tasks.folders.definition import MAIN, Definition, Grading, Machine, Solution, Step
from terminal_gym.tasks.folders.payload import Payload
from terminal_gym.tasks.folders.policy import Policy
from terminal_gym.tasks.reading import read_text

PROCESSES = 4096
_COMPOSE = "docker-compose.yaml"


def read(root: Path, policy: Policy) -> Definition:
    return _Reader(root, policy, config.load(root / "task.toml")).definition()


def read_machine(folder: Path, environment: config.Environment) -> Machine:
    """The container that `folder` defines, with no variable of the host's."""
    return _Reader(folder.parent, Policy(), config.Config())._machine(environment, folder)


@dataclass
class _Reader:
    root: Path
    policy: Policy
    task: config.Config

    def definition(self) -> Definition:
        task = self.task
        only = config.Step(name="only", verifier=config.Verifier(timeout_sec=task.verifier.timeout_sec))
        steps = [self._step(step, self.root / "steps" / step.name) for step in task.steps]
        steps = steps or [replace(self._step(only, self.root), name="")]
        phases = {step.network for step in steps} | {s.grading.network for s in steps if not s.grading.separate}
        spec = replace(self._main.spec, switches_network=phases != {self._main.spec.network})
        if spec.switches_network and spec.project:
            raise InputError(
                f"{self.root} has Compose services and a network mode that changes between phases, which no "
                "backend here runs together; give it one mode, or pass network=False or --no-network"
            )
        return Definition(replace(self._main, spec=spec), tuple(steps), task.multi_step_reward_strategy == "final")

    @cached_property
    def _main(self) -> Machine:
        return self._machine(self.task.environment, self.root / "environment")

    def _step(self, step: config.Step, folder: Path) -> Step:
        task, path = self.task, folder / "instruction.md"
        seconds = step.agent.timeout_sec or task.agent.timeout_sec
        solutions = (Payload.of(place / "solution") for place in (folder, self.root))
        solution = next((files for files in solutions if "solve.sh" in files), None)
        least = {"reward": step.min_reward} if isinstance(step.min_reward, float) else step.min_reward
        return Step(
            name=step.name,
            instruction=layout.instruction(layout.instruction(read_text(path), path) + self._offers(), path),
            grading=self._grading(step, folder),
            solution=Solution(solution, "solve.sh", task.solution.env, seconds=seconds or 3600) if solution else None,
            network=self._network(self._main, step.agent, task.agent),
            user=step.agent.user or task.agent.user or self._main.user,
            seconds=seconds or math.inf,
            workdir=Payload.of(folder / "workdir") if task.steps else Payload(),
            healthcheck=step.healthcheck,
            min_rewards=least or {},
        )

    def _grading(self, step: config.Step, folder: Path) -> Grading:
        own, shared = step.verifier, self.task.verifier
        tests = Payload.of(*dict.fromkeys((self.root / "tests", folder / "tests")))
        separate, in_image = None, False
        if (own.environment_mode or shared.environment_mode) == "separate":
            separate, in_image = self._verifier_machine(own, folder)
            spec = replace(separate.spec, network=self._network(separate, own, shared))
            separate = replace(separate, spec=spec)
        if "test.sh" not in tests and not in_image:
            raise InputError(f"{folder} has no tests/test.sh; add one that writes /logs/verifier/reward.txt")
        hooks, artifacts = (*shared.collect, *own.collect), (*self.task.artifacts, *step.artifacts)
        services = self._main.spec.project.services if self._main.spec.project else (MAIN,)
        if unknown := {*(hook.service for hook in hooks), *(item.service for item in artifacts)} - set(services):
            raise InputError(f"{self.root}/task.toml names the service {min(unknown)!r}; add it to {_COMPOSE}")
        if climbing := [item.source for item in artifacts if ".." in item.source.split("/")]:
            raise InputError(f"{self.root}/task.toml: the artifact {climbing[0]} holds '..'; give its plain path")
        return Grading(
            tests=tests,
            entry="test.sh",
            seconds=own.timeout_sec,
            network=self._network(separate or self._main, own, shared),
            user=own.user or shared.user or (separate or self._main).user,
            env=self.policy.resolve(shared.env | own.env, self.root / "task.toml"),
            separate=separate,
            tests_are_in_image=in_image,
            hooks=hooks,
            artifacts=artifacts,
        )

    def _verifier_machine(self, own: config.Verifier, folder: Path) -> tuple[Machine, bool]:
        """Also whether its image holds the tests."""
        task = self.task
        settings = own.environment or task.verifier.environment or task.environment
        for given, place in ((own.environment, folder / "tests"), (task.verifier.environment, self.root / "tests")):
            image = given.docker_image if given else None
            if image or (place / "Dockerfile").is_file() or (place / _COMPOSE).is_file():
                return self._machine(settings.model_copy(update={"docker_image": image}), place), True
        settings = settings.model_copy(update={"docker_image": task.environment.docker_image})
        return self._machine(settings, self.root / "environment"), False

    def _machine(self, environment: config.Environment, folder: Path) -> Machine:
        if environment.os != "linux":
            raise InputError(f"{self.root} needs the {environment.os} operating system, and sandboxes run Linux only")
        if environment.gpus or environment.tpu:
            raise InputError(f"{self.root} needs a GPU or a TPU, which no backend here passes to a sandbox")
        file = folder / _COMPOSE
        spec = Spec(
            image=_recipe(environment, folder),
            network=self._is_open(environment),
            limits=Limits(environment.memory_mb, PROCESSES, environment.storage_mb, environment.cpus),
            env=self.policy.resolve(environment.env, self.root / "task.toml"),
            workdir=environment.workdir,
        )
        machine = Machine(spec, healthchecks=(environment.healthcheck,) if environment.healthcheck else ())
        if file.is_file():
            variables = {**spec.env, **_compose_variables(environment, folder)}
            return compose.Reader(file, self.root, self.policy, variables, environment.build_timeout_sec).lay_over(
                machine, MAIN
            )
        if spec.image is None:
            raise InputError(f"{self.root} has no {folder.name}/Dockerfile; add one, or set environment.docker_image")
        return machine

    def _network(self, machine: Machine, *phases: config.Phase) -> bool:
        """The first phase that names a mode decides."""
        return next((self._is_open(phase) for phase in phases if phase.network_mode), machine.spec.network)

    def _is_open(self, phase: config.Phase) -> bool:
        if phase.network_mode == "allowlist" and phase.allowed_hosts and self.policy.network:
            raise InputError(
                f"{self.root} needs a network allowlist, which no backend here enforces; "
                "pass network=False or --no-network to run it with no network at all"
            )
        return phase.network_mode == "public" and self.policy.network

    def _offers(self) -> str:
        """What Harbor tells an agent's harness, in words for an agent that has only the terminal."""
        environment = self.task.environment
        lines = [f"Skills that may help are in {environment.skills_dir}."] if environment.skills_dir else []
        for server in environment.mcp_servers:
            place = f"at {server.url}" if server.url else f"as `{shlex.join([server.command or '', *server.args])}`"
            lines.append(f"The MCP server {server.name} runs {place} ({server.transport}).")
        return "".join(f"\n{line}\n" for line in lines)


def _recipe(environment: config.Environment, folder: Path) -> Recipe | None:
    dockerfile, timeout = folder / "Dockerfile", environment.build_timeout_sec
    if not environment.docker_image:
        return layout.recipe(dockerfile, folder, timeout) if dockerfile.is_file() else None
    loose = folder.name == "environment" and folder.is_dir() and any(folder.iterdir())
    if not loose or dockerfile.exists() or (folder / _COMPOSE).exists():
        return Recipe(f"FROM {environment.docker_image}\n", timeout=timeout)
    target = (environment.workdir or ".").replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return Recipe(f'FROM {environment.docker_image}\nCOPY [".", "{target}"]\n', folder, timeout)


def _compose_variables(environment: config.Environment, folder: Path) -> dict[str, str]:
    variables = {"CONTEXT_DIR": str(folder), "MAIN_IMAGE_NAME": MAIN, "TEST_DIR": "/tests"}
    variables |= {"CPUS": str(environment.cpus or 0), "MEMORY": f"{environment.memory_mb}M"}
    variables |= {"PREBUILT_IMAGE_NAME": environment.docker_image} if environment.docker_image else {}
    for name, inside in (("VERIFIER_LOGS", "verifier"), ("AGENT_LOGS", "agent"), ("ARTIFACTS", "artifacts")):
        variables |= {f"HOST_{name}_PATH": compose.HOST_LOGS, f"ENV_{name}_PATH": f"/logs/{inside}"}
    return variables
