"""Puts lineages into Gymnasium's registry. A spec carries all that another process needs."""

from __future__ import annotations

import difflib
import json
import os
import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym
from gymnasium.envs import registration

from terminal_gym.errors import InputError
from terminal_gym.ids import FOLDER_ID, NAMESPACE, EnvId, parse_id

if TYPE_CHECKING:
    from terminal_gym.tasks.lineage import Record

_PACKAGE = Path(__file__).parent
#: Inside the package once installed, and beside it in a checkout.
CATALOGUE = _PACKAGE / "evolved_envs" if (_PACKAGE / "evolved_envs").is_dir() else _PACKAGE.parent / "evolved_envs"

_ENTRY_POINT = "terminal_gym.env:TerminalEnv"
_INHERITED = "_TERMINAL_GYM_REGISTERED"  # how `register` reaches the processes started after it


def env_ids(lineage: str | None = None, generation: int | None = None, direction: str | None = None) -> list[str]:
    """The registered IDs that match every argument given, sorted."""
    return sorted(
        str(parts)
        for parts in _known()
        if lineage in (None, parts.lineage)
        and generation in (None, parts.generation)
        and direction in (None, parts.direction)
    )


def register(path: str | os.PathLike[str]) -> list[str]:
    """Register the lineage that `evolve` wrote to `path`, or each lineage in it, and return the IDs.

    Registers nothing if a file is damaged, or if an ID is known with other content.
    """
    from terminal_gym.tasks import lineage

    root = Path(path).expanduser().resolve()
    directories = lineage_folders(root)
    if not directories:
        raise InputError(f"{root} holds no lineage; give the folder that `terminal-gym evolve --out` wrote")
    found: dict[str, tuple[Record, Path]] = {}
    for directory in directories:
        for record in lineage.read_records(directory):
            known = found.get(record.id) or (look_up(record.id) if record.id in gym.registry else None)
            if known and known[0].digest != record.digest:
                raise InputError(
                    f"{record.id} in {directory} is already registered as another task, from {known[1]}; "
                    "evolve it again with another --name"
                )
            found[record.id] = (record, directory)
    for env_id, (record, directory) in found.items():
        _add(env_id, _record=str(directory / f"{record.parts.step}.json"), _text=record.model_dump_json())
    os.environ[_INHERITED] = json.dumps(list(dict.fromkeys([*_inherited(), str(root)])))
    return sorted(found)


def lineage_folders(root: Path) -> list[Path]:
    """`root` if it holds records, or else its children that do."""
    for pattern in ("g[0-9]*-v[0-9]*.json", "*/g[0-9]*-v[0-9]*.json"):
        if folders := sorted({path.parent for path in root.glob(pattern)}):
            return folders
    return []


def look_up(env_id: str) -> tuple[Record, Path]:
    """A registered ID's record, and its lineage's folder."""
    spec = gym.registry.get(env_id)
    if spec is None or "_record" not in spec.kwargs:
        raise InputError(_unknown(env_id))
    return load(spec.kwargs["_record"], spec.kwargs.get("_text"))


def load(file: str, text: str | None) -> tuple[Record, Path]:
    """A spec's record. The catalogue's go by a relative path, so they hold on any machine."""
    from terminal_gym.tasks import lineage

    path = CATALOGUE / file
    return lineage.parse_record(text, path) if text else lineage.read_record(path), path.parent


def install() -> None:
    """Register the catalogue, by its file names alone, and whatever a parent process registered."""
    _add(FOLDER_ID)
    for path in CATALOGUE.glob("*/g[0-9]*.json"):
        _add(f"{NAMESPACE}/{path.parent.name}-{path.stem}", _record=f"{path.parent.name}/{path.name}")
    for root in filter(os.path.isdir, _inherited()):
        try:
            register(root)
        except InputError as error:
            warnings.warn(f"a lineage that a parent process registered is left out: {error}", stacklevel=1)
    _improve_suggestions()


def _add(env_id: str, **kwargs: str) -> None:
    # gym.register scans the whole registry on each call, which is quadratic for a large catalogue.
    # Its passive checker stays off: once a first reset has raised, it breaks every later step.
    gym.registry[env_id] = registration.EnvSpec(env_id, _ENTRY_POINT, kwargs=kwargs, disable_env_checker=True)


def _inherited() -> list[str]:
    return list(json.loads(os.environ.get(_INHERITED, "[]")))


def _known() -> list[EnvId]:
    return [parse_id(name) for name, spec in gym.registry.items() if "_record" in spec.kwargs]


def _unknown(env_id: str) -> str:
    """Suggest the ID of the same lineage and generation before any that merely looks alike."""
    known = _known()
    with suppress(InputError):
        asked = parse_id(env_id)
        for lineage in difflib.get_close_matches(asked.lineage, {parts.lineage for parts in known}, n=1):
            family = [parts for parts in known if parts.lineage == lineage]
            nearest = min(abs(parts.generation - asked.generation) for parts in family)
            known = [parts for parts in family if abs(parts.generation - asked.generation) == nearest]
    close = difflib.get_close_matches(env_id[:200], [*map(str, known), FOLDER_ID], n=1, cutoff=0.55)
    return (
        f"there is no environment {env_id[:200]}.{f' Did you mean {close[0]}?' if close else ''} "
        "`terminal-gym list` shows the IDs; register a lineage of your own with terminal_gym.register(DIR) "
        "or --register DIR."
    )


def _improve_suggestions() -> None:
    """Gymnasium suggests by spelling alone, so for a wrong direction it would name another generation.

    It offers no hook, so wrap its check, for our namespace only.
    """
    original: Any = getattr(registration, "_check_name_exists", None)

    def check(namespace: str | None, name: str) -> None:
        try:
            original(namespace, name)
        except gym.error.NameNotFound:
            if namespace != NAMESPACE:
                raise
            raise gym.error.NameNotFound(_unknown(f"{NAMESPACE}/{name}-v0")) from None

    if original:
        setattr(registration, "_check_name_exists", check)  # noqa: B010
