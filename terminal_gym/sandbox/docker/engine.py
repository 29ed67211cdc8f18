"""The Docker engine: reaching it, its network, and building images with it."""

from __future__ import annotations

import os
import socket
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import resources
from typing import IO, Any

import docker
from docker.errors import DockerException, NotFound

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox.base import home
from terminal_gym.sandbox.recipe import Recipe, exclusive

_TIMEOUT = 120


def connect() -> docker.APIClient:
    """A client of one's own: its connections are not safe to share across a fork."""
    with translated("reach the Docker engine"):
        return docker.from_env(timeout=_TIMEOUT).api


@contextmanager
def translated(purpose: str) -> Iterator[None]:
    try:
        yield
    except (DockerException, OSError) as error:
        raise SandboxError(f"could not {purpose}: {error}") from error


def problem() -> str | None:
    if os.environ.get("DOCKER_TLS_VERIFY") or os.environ.get("DOCKER_HOST", "").startswith("ssh:"):
        return "terminals cannot be attached over TLS or SSH; forward the engine's socket and set DOCKER_HOST"
    try:
        docker.from_env(timeout=10).close()  # asks the engine for its version
    except DockerException:
        where = os.environ.get("DOCKER_HOST") or "the default socket"
        return f"no Docker engine answers at {where}; start one that this user may use, or set DOCKER_HOST"
    return None


def network(api: docker.APIClient) -> str:
    """The network for builds, and for tasks that have one."""
    if chosen := os.environ.get("TERMINAL_GYM_DOCKER_NETWORK"):
        return chosen
    if any(found["Name"] == "bridge" for found in api.networks(names=["bridge"])):
        return "bridge"
    warnings.warn(
        "this Docker engine has no bridge network, so builds and tasks with network access share the "
        "host's, loopback included; set TERMINAL_GYM_DOCKER_NETWORK to choose one",
        stacklevel=1,
    )
    return "host"


def raw_socket(attached: Any) -> socket.socket:
    """Take the connection that the SDK hijacked away from the HTTP client."""
    connection = socket.socket(fileno=os.dup(attached.fileno()))
    connection.setblocking(True)
    underlying = attached._sock
    attached._response.close()
    underlying.close()
    return connection


def base_recipe() -> Recipe:
    return Recipe(resources.files(__package__).joinpath("Dockerfile").read_text())


def has_image(name: str) -> bool:
    with closing(connect()) as api, translated("look for an image"):
        return _settings(api, name) is not None


def ensure(api: docker.APIClient, recipe: Recipe) -> dict[str, Any]:
    """Build `recipe.tag` unless the engine has it, and return its settings."""
    if (settings := _settings(api, recipe.tag)) is not None:
        return settings
    with exclusive(home() / "images" / f"{recipe.tag.partition(':')[2]}.lock"):
        if _settings(api, recipe.tag) is None:
            _build(api, recipe)
    return _settings(api, recipe.tag) or {}


def export(recipe: Recipe, archive: IO[bytes]) -> dict[str, Any]:
    """Write an image's files to `archive`, and return its settings."""
    with closing(connect()) as api, translated("export an image from Docker"):
        settings = ensure(api, recipe)
        container = api.create_container(recipe.tag, entrypoint=["true"], network_disabled=True)["Id"]
        try:
            archive.writelines(api.export(container))
        finally:
            api.remove_container(container, v=True)
        return settings


def _settings(api: docker.APIClient, name: str) -> dict[str, Any] | None:
    try:
        return dict(api.inspect_image(name)["Config"] or {})  # type: ignore[no-untyped-call]
    except NotFound:
        return None


def _build(api: docker.APIClient, recipe: Recipe) -> None:
    log, deadline = "", time.monotonic() + recipe.timeout
    with tempfile.TemporaryDirectory() as empty, tempfile.NamedTemporaryFile("w") as dockerfile:
        dockerfile.write(recipe.dockerfile)
        dockerfile.flush()
        try:
            for event in api.build(
                path=str(recipe.context or empty),
                dockerfile=dockerfile.name,
                tag=recipe.tag,
                network_mode=network(api),
                timeout=int(recipe.timeout) + 1,
                forcerm=True,
                decode=True,
                use_config_proxy=False,
            ):
                log = (log + event.get("stream", ""))[-8000:]
                if "error" in event:
                    raise recipe.failure(f"{log}\n{event['error']}")
                if time.monotonic() > deadline:
                    raise recipe.failure(f"{log}\nIt took more than {recipe.timeout:g} s (build_timeout_sec).")
        except SandboxError:
            raise
        except Exception as error:  # the SDK lets urllib3's errors through
            raise recipe.failure(f"{log}\n{error}") from error
