"""The options that commands share."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from terminal_gym import registry
from terminal_gym.tasks.folders.policy import Policy


class Backend(StrEnum):
    AUTO = "auto"
    LOCAL = "local"
    DOCKER = "docker"


BackendOption = Annotated[Backend, typer.Option(help="The sandbox: auto is local where it works, else docker.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RegisterOption = Annotated[
    list[Path] | None,
    typer.Option("--register", metavar="DIR", help="Also know the lineages or tasks in this folder."),
]
SeedOption = Annotated[int, typer.Option(min=0, help="The reset seed, which draws the task's data.")]
NoNetworkOption = Annotated[bool, typer.Option("--no-network", help="Switch the task's network off, whatever it says.")]
AllowEnvOption = Annotated[
    list[str] | None,
    typer.Option("--allow-env", metavar="NAME", help="Let a task that asks for this variable of the host's have it."),
]
TargetsArgument = Annotated[
    list[str],
    typer.Argument(metavar="TARGET...", help="IDs, lineages, task folders, folders of tasks or genome files."),
]

ONE_TASK = "An ID, a lineage's name (for its seed), a task folder or a genome file."


def register_all(folders: list[Path] | None) -> None:
    for folder in folders or ():
        registry.register(folder)


def policy(no_network: bool, allow_env: list[str] | None) -> Policy:
    return Policy(not no_network, frozenset(allow_env or ()))
