"""The Docker engine: reaching it, and its network."""

from __future__ import annotations

import os
import socket
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import docker
from docker.errors import DockerException

from terminal_gym.errors import SandboxError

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
