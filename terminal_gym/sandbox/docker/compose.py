"""The services around a sandbox, run by Docker Compose.

In place of the main service, Compose runs an idle container that holds its networks and volumes. The sandbox
joins those, and so is confined and ended like any other.
"""

from __future__ import annotations

import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import docker

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox import files, lifeline
from terminal_gym.sandbox.base import HOSTNAME, Project, Spec
from terminal_gym.sandbox.cache import folder, in_use
from terminal_gym.sandbox.docker import images

# Outlives a killed trainer. It holds the only copy of the Compose file's folder.
_JANITOR = 'cat >/dev/null; "$@" down --volumes --remove-orphans --timeout 0; rm -rf "$PWD"'
# An internal network still reaches the host at the bridge's address, unless the bridge has none.
_CLOSED = {"internal": True, "driver_opts": {"com.docker.network.bridge.inhibit_ipv4": "true"}}
_LOG_LIMIT = {"driver": "json-file", "options": {"max-size": "1m"}}


def problem() -> str | None:
    return None if _command() else "this task needs Docker Compose; install its plugin, or put docker-compose on PATH"


@contextmanager
def started(api: docker.APIClient, spec: Spec, main_image: str) -> Iterator[dict[str, str]]:
    """Yields each service's container, once all are healthy."""
    project = spec.project
    assert project and spec.image
    with ExitStack() as cleanup:
        for recipe in project.images.values():
            cleanup.enter_context(in_use(recipe.key, recipe.name))
            images.ensure(recipe, api)
        name, deadline = f"terminal-gym-{secrets.token_hex(6)}", time.monotonic() + spec.image.timeout
        directory = Path(tempfile.mkdtemp(dir=folder("scratch")))
        model = _model(project, spec, main_image)
        # Compose 1 would wait for a dependency even while it only creates containers.
        unordered = {name: {**service, "depends_on": []} for name, service in model["services"].items()}
        _write(directory, model | {"services": unordered})
        argv = [*_command(), "--project-name", name, "--file", "compose.json"]
        group = cleanup.enter_context(_janitor(argv, directory))
        _run([*argv, "up", "--no-start"], directory, group, deadline)
        found = api.containers(all=True, filters={"label": f"com.docker.compose.project={name}"})
        containers = {container["Labels"]["com.docker.compose.service"]: container["Id"] for container in found}
        _fill_volumes(api, project, containers)
        _write(directory, model)
        try:
            _run([*argv, "up", "--detach", "--no-recreate"], directory, group, deadline)
            for service, container in containers.items():
                _await_health(api, service, container, deadline)
        except SandboxError as error:
            logs = {service: api.logs(container, tail=10).strip() for service, container in containers.items()}
            said = "".join(f"\n{name}: {log.decode(errors='replace')[-1000:]}" for name, log in logs.items() if log)
            raise SandboxError(f"{error}{said}") from None
        yield containers


@cache
def _command() -> tuple[str, ...]:
    for argv in (("docker", "compose"), ("docker-compose",)):
        if (
            shutil.which(argv[0])
            and not subprocess.run([*argv, "version"], capture_output=True, check=False).returncode
        ):
            return argv
    return ()


def _model(project: Project, spec: Spec, main_image: str) -> dict[str, Any]:
    runtime = os.environ.get("TERMINAL_GYM_DOCKER_RUNTIME")
    common: dict[str, Any] = {"logging": _LOG_LIMIT, "labels": {"terminal-gym": str(os.getpid())}} | (
        {"runtime": runtime} if runtime else {}
    )
    common |= {"pids_limit": spec.limits.processes}
    services: dict[str, Any] = {}
    for name, recipe in project.images.items():
        dropped = sorted({"NET_RAW", "MKNOD", *project.services[name].get("cap_drop", ())})
        services[name] = {**project.services[name], **common, "image": recipe.tag, "cap_drop": dropped}
    idle = {"entrypoint": ["cat"], "command": [], "stdin_open": True, "healthcheck": {"disable": True}}
    idle |= {"image": main_image, "user": "65533:65533", "cap_drop": ["ALL"], "working_dir": "/"}
    services[project.main] = {"hostname": HOSTNAME, **project.services[project.main], **common, **idle}
    networks = {"default": {}, **project.networks}
    if not spec.network:
        networks = {name: {**network, **_CLOSED} for name, network in networks.items()}
    return {"services": services, "networks": networks, "volumes": project.volumes}


def _write(directory: Path, model: dict[str, Any]) -> None:
    """Compose fills in variables, and the task's have been filled in already."""
    (directory / "compose.json").write_text(json.dumps(model).replace("$", "$$"))


@contextmanager
def _janitor(argv: list[str], directory: Path) -> Iterator[socket.socket]:
    """Yields a socket. The project is taken down once that, and every copy that a child holds, has closed."""
    ours, theirs = socket.socketpair()
    with theirs:
        janitor = subprocess.Popen(
            ["sh", "-c", _JANITOR, "terminal-gym-compose", *argv],
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=directory,
            env=_env(),
            start_new_session=True,
        )
    try:
        yield lifeline.hold(ours)
    finally:
        if lifeline.is_held(ours):
            ours.close()
            with suppress(subprocess.TimeoutExpired):
                janitor.wait(120)


def _run(argv: list[str], directory: Path, line: socket.socket, deadline: float) -> None:
    """It holds the janitor's socket, so that nothing is taken down while it may still be created."""
    try:
        done = subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd=directory,
            env=_env(),
            pass_fds=[line.fileno()],
            timeout=min(deadline - time.monotonic(), 1e6),
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise SandboxError("the task's services did not start within environment.build_timeout_sec") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise SandboxError(f"Docker Compose could not start the task's services: {said}")


def _env() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name in ("PATH", "HOME") or name.startswith("DOCKER_")}


def _fill_volumes(api: docker.APIClient, project: Project, containers: dict[str, str]) -> None:
    left = dict(project.seeds)
    for service, container in containers.items():
        for mount in project.services[service].get("volumes", ()):
            if not mount.get("read_only") and (source := left.pop(mount.get("source"), None)):
                tree = {path.relative_to(source).as_posix(): files.load(path) for path in files.walk(source)}
                api.put_archive(container, mount["target"], files.pack(tree))


def _await_health(api: docker.APIClient, service: str, container: str, deadline: float) -> None:
    """A service that has done its job and ended counts as healthy."""
    while True:
        state = api.inspect_container(container)["State"]
        health = state.get("Health", {}).get("Status", "healthy") if state["Running"] else "ended"
        if health == "healthy" or (health == "ended" and not state["ExitCode"]):
            return
        if health != "starting" or time.monotonic() > deadline:
            raise SandboxError(f"the task's service {service} is not healthy ({health}, exit code {state['ExitCode']})")
        time.sleep(0.1)
