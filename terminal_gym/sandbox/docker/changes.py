"""What has changed in a container, and moving that in and out through the engine."""

from __future__ import annotations

import io
import posixpath
import shlex
import tarfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import docker
from docker.errors import APIError

from terminal_gym.errors import InputError
from terminal_gym.sandbox import files
from terminal_gym.sandbox.base import WRITABLE, Blocked, Changes
from terminal_gym.sandbox.docker import engine
from terminal_gym.sandbox.docker.container import Container

_MODIFIED, _ADDED, _REMOVED = range(3)
_TRIES = 20


def find(api: docker.APIClient, container: Container) -> Changes:
    """The engine does not compare volumes, so all that is in one counts as added."""
    with engine.translated("list the container's changes"):
        listed = _diff(api, container.id)
        volumes = [mount["Destination"] for mount in api.inspect_container(container.id)["Mounts"]]
    paths = {kind: {row["Path"] for row in listed if row["Kind"] == kind} for kind in (_MODIFIED, _ADDED, _REMOVED)}
    for volume in volumes:
        with container.archive(volume) as chunks:
            paths[_ADDED] |= {posixpath.join(posixpath.dirname(volume), name) for name in files.names(chunks)}
    return Changes.of(paths[_ADDED].difference(volumes), paths[_MODIFIED].union(volumes), paths[_REMOVED])


def pack(container: Container, changes: Changes) -> Iterator[bytes]:
    """The engine gives a folder only with all that is in it, so of one that the image has, the rest is left unread."""
    for path in sorted({*changes.modified, *files.outermost(changes.added)}):
        if "\ufffd" in path:  # the engine has replaced some bytes, so the file cannot be asked for
            raise InputError(f"Docker cannot copy {path!r}, as its name is not UTF-8; rename it")
        with container.archive(path) as chunks:
            move = partial(posixpath.join, posixpath.dirname(path)[1:])
            yield from files.rename(chunks, move, first_only=path in changes.modified)
    yield bytes(1024)


def extract(container: Container, archive: bytes) -> bool:
    if container.spec.image:
        return container.unpack(archive, "/")
    links = _upward_links(archive)
    for folder in WRITABLE:
        part = b"".join(files.rename(iter([archive]), partial(_inside, folder, links)))
        if part and not container.unpack(part + bytes(1024), folder):
            return False
    return all(container.run(_linking(link)).ok for link in links.values())


def _upward_links(archive: bytes) -> dict[str, tarfile.TarInfo]:
    """The engine refuses a relative link that leads out of the folder into which it unpacks."""
    with tarfile.open(fileobj=io.BytesIO(archive + bytes(1024))) as members:
        return {member.name: member for member in members if member.issym() and ".." in member.linkname.split("/")}


def _linking(link: tarfile.TarInfo) -> str:
    target, path = shlex.quote(link.linkname), shlex.quote(f"/{link.name}")
    return f"ln -sfT -- {target} {path} && chown -h {link.uid}:{link.gid} {path} && touch -hd @{link.mtime} {path}"


def _diff(api: docker.APIClient, container: str) -> list[dict[str, Any]]:
    """The engine gives up if a folder vanishes under it, as one may while the agent's processes run."""
    for _ in range(_TRIES - 1):
        with suppress(APIError):
            return api.diff(container) or []
    try:
        return api.diff(container) or []
    except APIError as error:
        if "name too long" in str(error):
            raise Blocked("a path in the sandbox is too long for the engine") from None
        raise


def _inside(folder: str, but_for: Collection[str], name: str) -> str | None:
    is_wanted = f"/{name}".startswith(f"{folder}/") and name not in but_for
    return f"/{name}".removeprefix(f"{folder}/") if is_wanted else None
