"""`images`."""

from __future__ import annotations

import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from terminal_gym import targets
from terminal_gym.cli import options
from terminal_gym.cli.options import (
    AllowEnvOption,
    Backend,
    BackendOption,
    JsonOption,
    NoNetworkOption,
    RegisterOption,
    TargetsArgument,
)
from terminal_gym.cli.output import complain, out, plain, print_json, print_table, progress
from terminal_gym.episode import Episode
from terminal_gym.errors import InputError, TerminalGymError

if TYPE_CHECKING:
    from terminal_gym.sandbox.inventory import Entry

app = typer.Typer(help="List, build and prune the images of task folders, with their verifiers' tools.")

_DAY = 86_400


@app.callback(invoke_without_command=True)
def _default(context: typer.Context, as_json: JsonOption = False) -> None:
    if context.invoked_subcommand is None:
        list_images(as_json)


@app.command("list")
def list_images(as_json: JsonOption = False) -> None:
    """List what is cached, and where. An image's size in a builder includes the layers that it shares."""
    from terminal_gym.sandbox import inventory

    _print(inventory.entries(), as_json)


@app.command()
def build(
    names: TargetsArgument,
    backend: BackendOption = Backend.AUTO,
    no_network: NoNetworkOption = False,
    allow_env: AllowEnvOption = None,
    register: RegisterOption = None,
) -> None:
    """Build images and prepare verifiers' tools now, so that no episode needs the network for them."""
    options.register_all(register)
    failed = False
    with progress(True):
        for name in [task for given in names for task in targets.expand(given)]:
            try:
                Episode(targets.load(name, options.policy(no_network, allow_env)).candidate.task, 0, backend).close()
                out.print(plain("ready", "green"), plain(name))
            except TerminalGymError as error:
                complain(f"{name}: {error}")
                failed = True
    raise typer.Exit(failed)


@app.command()
def prune(
    keys: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY]...", help="Only these, as `list` shows them.")
    ] = None,
    days: Annotated[float, typer.Option(min=0, help="Without keys: what has not been used for this long.")] = 7,
    everything: Annotated[bool, typer.Option("--all", help="Whatever its age.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Remove cached images. Those that a sandbox is using stay, and any other is built again when needed."""
    from terminal_gym.sandbox import inventory

    entries = inventory.entries()
    if unknown := set(keys or ()) - {entry.key for entry in entries}:
        raise InputError(f"there is no image {min(unknown)!r:.100}; `terminal-gym images list` shows the keys")
    removed = []
    for entry in entries:
        if not (entry.key in keys if keys else everything or 0 < entry.last_used < time.time() - days * _DAY):
            continue
        try:
            if dry_run or inventory.remove(entry):
                removed.append(entry)
            else:
                complain(f"{entry.key} is in use, and stays", "warning")
        except TerminalGymError as error:
            complain(f"{entry.key} stays: {error}", "warning")
    _print(removed, as_json, "would be removed" if dry_run else "removed")


def _print(entries: list[Entry], as_json: bool, fate: str = "cached") -> None:
    if as_json:
        print_json([asdict(entry) for entry in entries])
        return
    rows = [
        (
            entry.key,
            time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.last_used)) if entry.last_used else "",
            ", ".join(f"{place} {size / 1e6:,.0f} MB" for place, size in entry.sizes.items() if size > 5e5),
            entry.source,
        )
        for entry in entries
    ]
    if rows:
        print_table(("key", "last used", "size", "made from"), rows)
    out.print(f"{len(rows)} {fate}")
