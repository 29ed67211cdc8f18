"""The folder that a lineage grows in. Nothing in it is ever overwritten."""

from __future__ import annotations

import fcntl
import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from terminal_gym.errors import InputError
from terminal_gym.evolve.base import Direction, Effort
from terminal_gym.ids import LINEAGE_NAME
from terminal_gym.tasks import lineage
from terminal_gym.tasks.genome import Frozen
from terminal_gym.tasks.reading import read_text, validate

HEADER = "lineage.json"


class Options(Frozen):
    """All that decides a lineage besides its seed task and its length."""

    seed: int = 0
    effort: Effort = Effort.HIGH
    direction: Direction | None = None
    siblings: int = 1
    libraries: tuple[str, ...] = ()


class Header(Frozen):
    format: int
    name: str
    origin: str  # the seed task's digest
    options: Options

    @classmethod
    def new(cls, name: str | None, parent_name: str, origin: str, options: Options) -> Header:
        if name is None:
            stem = re.sub(r"[^a-z0-9._]+", "-", parent_name.lower()).strip("-.")[:80] or "task"
            name = f"{stem}-{hashlib.sha256(f'{origin}{options.model_dump_json()}'.encode()).hexdigest()[:6]}"
        if not LINEAGE_NAME.fullmatch(name):
            raise InputError(f"{name!r:.120} cannot name a lineage; use up to 100 of a-z, 0-9, '.', '_' and '-'")
        return cls(format=lineage.FORMAT, name=name, origin=origin, options=options)


def existing_records(out: Path, header: Header) -> list[lineage.Record]:
    """What an earlier run of the same command left in `out`. Anything else there is refused."""
    if (out / HEADER).exists():
        text = read_text(out / HEADER)
        lineage.require_format(text, out / HEADER)
        earlier = validate(Header, text, f"{out / HEADER} is damaged", "restore it, or choose another --out")
        if earlier != header:
            raise InputError(
                f"{out} holds the lineage {earlier.name}, made from another seed task or with other options "
                f"({earlier.options.model_dump_json()}); repeat those to resume it, or choose another --out"
            )
        return lineage.read_records(out)
    if out.exists() and not (out.is_dir() and all(path.suffix == ".partial" for path in out.iterdir())):
        raise InputError(f"{out} exists and is not a lineage; choose a new or empty folder for --out")
    return []


@contextmanager
def opened(out: Path, header: Header, task_folder: Path | None) -> Iterator[None]:
    """Create or reopen a lineage, and keep other runs out of it."""
    out.mkdir(parents=True, exist_ok=True)
    lock = os.open(out, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another `evolve` is writing to {out}; wait for it, or choose another --out") from None
        existing_records(out, header)
        if not (out / HEADER).exists():
            lineage.write_new(out / HEADER, header)
        if task_folder and not (out / lineage.TASK_FOLDER).exists():
            partial = out / f".{lineage.TASK_FOLDER}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            shutil.copytree(task_folder, partial, symlinks=True)
            partial.rename(out / lineage.TASK_FOLDER)
        yield
    finally:
        os.close(lock)
