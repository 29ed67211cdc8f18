"""Finds a file that a folder task's solution needs, for a graft to stand in front of."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterable

from terminal_gym.episode import Episode
from terminal_gym.errors import InputError
from terminal_gym.sandbox.backends import open_sandbox
from terminal_gym.tasks.folders.task import FolderTask
from terminal_gym.tasks.graft import MAX_INPUT

_PATH = re.compile(r"[\w./-]*[./][\w./-]*\w")
_SYSTEM = re.compile(r"/(bin|boot|dev|etc|lib\w*|logs|proc|run|sbin|sys|usr(?!/src))(/|$)")
_MAX_MENTIONS, _MAX_TRIALS = 400, 6


def find_input(task: FolderTask, backend: str) -> str:
    """A file that the solution leaves unchanged, and fails without. Both are tried, not guessed."""
    if len(task.steps) > 1:
        raise InputError(f"{task.path} has several steps, and only a model can evolve such a task (--model)")
    with Episode(task, 0, backend) as episode:
        before = {path: episode.sandbox.read(path, MAX_INPUT) for path in _candidates(task, episode)}
        episode.play(task.reference_actions())
        unchanged = [path for path, data in before.items() if data and episode.sandbox.read(path, MAX_INPUT) == data]
    for path in unchanged[:_MAX_TRIALS]:
        with Episode(task, 0, backend) as episode:
            episode.sandbox.require(f"rm -- {shlex.quote(path)}", "remove an input")
            episode.play(task.reference_actions())
            if not episode.verify().success:
                return path
    raise InputError(
        f"the solution of {task.path} reads no input file (of up to {MAX_INPUT >> 20} MB, left unchanged) for "
        "stages to be grafted onto; only a model can evolve such a task (--model)"
    )


def missing_tools(task: FolderTask, backend: str, tools: Iterable[str]) -> set[str]:
    with open_sandbox(backend, task.spec.alone(network=False)) as sandbox:
        script = f'for tool in {shlex.join(sorted(tools))}; do command -v "$tool" >/dev/null || echo "$tool"; done'
        return set(sandbox.require(script, "look for tools in the image", user=task.steps[0].user).split())


def _candidates(task: FolderTask, episode: Episode) -> list[str]:
    """Files at or under the paths that the task mentions, then those in the working directory."""
    solution = task.steps[0].solution
    text = "\n".join([*solution.files.texts.values(), *solution.actions] if solution else ()) + task.instruction
    workdir = episode.sandbox.workdir
    mentioned = (posixpath.normpath(posixpath.join(workdir, word)) for word in _PATH.findall(text))
    paths = [path for path in dict.fromkeys(mentioned) if not _SYSTEM.match(path)][:_MAX_MENTIONS]
    script = f"""
        for path in {shlex.join([*paths, workdir])}; do
            for file in "$path" "${{path%/}}"/* "${{path%/}}"/*/*; do
                [[ -f $file && ! -L $file ]] && printf '%s\\0' "$file"
            done
        done; true
    """
    found = dict.fromkeys(episode.sandbox.require(script, "list the image's files").split("\0")[:-1])
    ranked = sorted(found, key=lambda path: (posixpath.basename(path) not in task.instruction, path not in paths))
    return [path for path in ranked if not _SYSTEM.match(path)][: 3 * _MAX_TRIALS]
