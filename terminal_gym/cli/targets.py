"""The options that commands share, and what a target on the command line can be."""

from __future__ import annotations

import os
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from terminal_gym import registry
from terminal_gym.errors import InputError
from terminal_gym.evolve.base import Candidate
from terminal_gym.ids import NAMESPACE
from terminal_gym.tasks.folder import FolderTask
from terminal_gym.tasks.genome import Genome
from terminal_gym.tasks.lineage import Record
from terminal_gym.tasks.reading import read_text, validate


class Backend(StrEnum):
    AUTO = "auto"
    LOCAL = "local"
    DOCKER = "docker"


BackendOption = Annotated[Backend, typer.Option(help="The sandbox: auto is local where it works, else docker.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RegisterOption = Annotated[
    list[Path] | None,
    typer.Option("--register", metavar="DIR", help="Also know the lineages in this folder."),
]
SeedOption = Annotated[int, typer.Option(min=0, help="The reset seed, which draws the task's data.")]

ONE_TASK = "An ID, a lineage's name (for its seed), a task folder or a genome file."
_TASK_FILES = ("task.toml", "task.yaml", "instruction.md")


@dataclass(frozen=True)
class Target:
    name: str
    candidate: Candidate
    record: Record | None = None

    @property
    def parent(self) -> Candidate | None:
        return load(self.record.parent).candidate if self.record and self.record.parent else None


def register_all(folders: list[Path] | None) -> None:
    for folder in folders or ():
        registry.register(folder)


def expand(text: str) -> list[str]:
    """The tasks in a lineage or in a folder of tasks. Anything else stands for itself."""
    if ids := registry.env_ids(lineage=text):
        return ids
    path = Path(text)
    if not os.path.isdir(text) or _is_task(path):
        return [text]
    if registry.lineage_folders(path):
        return registry.register(path)
    return [str(child) for child in sorted(path.iterdir()) if _is_task(child)] or [text]


def load(text: str) -> Target:
    """One task, with its record if it has one."""
    path = Path(text)
    if seeds := registry.env_ids(lineage=text, generation=0):
        text = seeds[0]
    elif os.path.isdir(text):
        if not _is_task(path) and registry.lineage_folders(path):
            raise InputError(f"{path} holds a lineage; name one of its IDs, with --register {path}")
        return Target(path.resolve().name, Candidate(None, FolderTask(path)))
    elif os.path.isfile(text):
        genome = validate(Genome, read_text(path), f"{path} is not a genome", "docs/skills.md shows one")
        genome.require_fit()
        return Target(path.stem, Candidate(genome))
    name = text.removeprefix("terminal_gym:").removeprefix(f"{NAMESPACE}/")
    if "/" in name or not name:
        raise InputError(f"{text[:200]!r} is neither an ID nor an existing file or folder; check the path")
    record, directory = registry.look_up(f"{NAMESPACE}/{name}")
    return Target(record.id, Candidate.of(record.task(directory)), record)


def _is_task(path: Path) -> bool:
    return any((path / name).exists() for name in _TASK_FILES)
