"""What leaves the agent's sandbox for a separate verifier."""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox.base import KIT, REPORTS, TESTS, Blocked, Sandbox, View
from terminal_gym.sandbox.files import Tree, follow
from terminal_gym.tasks.folders.definition import MAIN, Artifact, Grading

_ALWAYS = Artifact(source="/logs/artifacts")
_MAX_BYTES = 1 << 30
_SYSTEM = ("/bin", "/lib", "/lib64", "/usr", "/usr/bin", "/usr/lib")


def run_hooks(sandbox: Sandbox, grading: Grading) -> None:
    """As in Harbor, one that fails stops nothing."""
    for hook in grading.hooks:
        with _reaching(sandbox, hook.service) as view:
            view.run(hook.command, user=hook.user, timeout=hook.timeout_sec)


def collect(sandbox: Sandbox, grading: Grading) -> dict[str, Tree]:
    """Each artifact's files, by absolute path. None may land in the verifier's own folders, or link into them."""
    collected: dict[str, Tree] = {}
    for artifact in (_ALWAYS, *grading.artifacts):
        with _reaching(sandbox, artifact.service) as view:
            source = follow("/", posixpath.join(view.workdir, artifact.source))
            found = view.fetch(source, _MAX_BYTES).items()
        kept = {posixpath.join(source, name).rstrip("/"): file for name, file in found if _is_wanted(name, artifact)}
        collected[source] = {
            path: file
            for path, file in kept.items()
            if path and not _is_private(path) and not (file.link and _is_private(follow(path, file.link)))
        }
    return collected


def deliver(sandbox: Sandbox, collected: Mapping[str, Tree]) -> None:
    """A folder takes the place of the image's own, or what the agent deleted would be back."""
    folders = [source for source, tree in collected.items() if source in tree and tree[source].folder]
    folders = [folder for folder in folders if folder not in _SYSTEM and not f"{REPORTS}/".startswith(f"{folder}/")]
    sandbox.run(f'for folder in {shlex.join(folders)}; do rm -rf -- "$folder"/{{*,.[!.]*,..?*}}; done')
    if not sandbox.upload({path: file for tree in collected.values() for path, file in tree.items()}):
        raise Blocked("the artifacts could not be copied to the verifier's sandbox")


@contextmanager
def _reaching(sandbox: Sandbox, service: str) -> Iterator[View]:
    """The agent may have crashed the service, and that must be no way out of a bad score."""
    try:
        yield sandbox if service == MAIN else sandbox.service(service)
    except SandboxError as error:
        sandbox.require_alive()
        raise Blocked(f"the service {service} cannot be reached: {error}") from None


def _is_wanted(name: str, artifact: Artifact) -> bool:
    """As with tar, a pattern may match any run of the path's parts."""
    if not (name and artifact.exclude):
        return True
    parts = [".", *name.split("/")]
    runs = ["/".join(parts[start : end + 1]) for end in range(1, len(parts)) for start in range(end + 1)]
    return not any(fnmatchcase(run, pattern.rstrip("/")) for pattern in artifact.exclude for run in runs)


def _is_private(path: str) -> bool:
    return f"{path}/".startswith((f"{TESTS}/", f"{REPORTS}/", f"{KIT}/"))
