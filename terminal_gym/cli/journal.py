"""The file that `check --out` adds to: one JSON line for each result, so that a stopped run loses nothing."""

from __future__ import annotations

import fcntl
import hashlib
import json
import threading
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from terminal_gym.errors import InputError
from terminal_gym.sandbox.site import Site
from terminal_gym.targets import Target
from terminal_gym.tasks.folders.policy import Policy
from terminal_gym.tasks.lineage import GateResult

FORMAT = 1
_START = '{"format":'

Outcome = Literal["pass", "fail", "error", "n/a"]


class Entry(BaseModel):
    """`error` is set if the task could not be checked. `cause` also says at which stage, or which gates failed."""

    format: int = FORMAT
    target: str
    status: Literal["pass", "fail", "error"]
    oracle: Outcome
    no_op: Outcome = Field(alias="no-op")
    stable: Outcome
    cause: str
    error: str
    warnings: list[str]
    seconds: float
    gates: list[GateResult]
    key: str


def fingerprint(target: Target, backend: str, policy: Policy) -> str:
    """Changes with the task, and with any option that could change its result."""
    image = target.candidate.task.spec.image
    parent = target.record.parent if target.record else None
    options = (
        str(backend),
        policy.network,
        sorted(policy.host_variables),
        policy.timeout_scale,
        Site.current(),
        image and image.key,
    )
    return hashlib.sha256(ascii((target.candidate.digest, parent, options)).encode()).hexdigest()[:32]


class Journal:
    """Without a path it keeps nothing."""

    def __init__(self, path: Path | None) -> None:
        self.path, self._lock, self._file = path, threading.Lock(), None
        self._entries: dict[str, Entry] = {}
        if path is None:
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = file = path.open("a+b", buffering=0)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another `check` is writing to {path}; wait for it, or choose another --out") from None
        file.seek(0)
        text = file.read().decode("utf-8-sig", errors="replace")
        for number, line in enumerate(text.splitlines(), 1):
            if line.strip() and (entry := _parse(line, f"line {number} of {path}")):
                self._entries[entry.key] = entry
        if text and not text.endswith("\n"):
            file.write(b"\n")

    def find(self, key: str) -> Entry | None:
        """An error may have been the machine's, so it is tried again."""
        entry = self._entries.get(key)
        return entry if entry and entry.status != "error" else None

    def add(self, entry: Entry) -> None:
        if self._file:
            with self._lock:
                line = json.dumps(entry.model_dump(by_alias=True), separators=(",", ":"))
                self._file.write(f"{line}\n".encode())

    def close(self) -> None:
        if self._file:
            self._file.close()


def _parse(line: str, where: str) -> Entry | None:
    """None for a line that a killed run left unfinished."""
    try:
        data = json.loads(line)
        if data["format"] != FORMAT:
            raise InputError(f"{where} is in format {data['format']!r}, and this release reads {FORMAT}; upgrade")
        return Entry.model_validate(data)
    except json.JSONDecodeError:
        if line.startswith(_START) or _START.startswith(line.strip()):
            return None
    except (ValidationError, KeyError, TypeError, RecursionError):
        pass
    raise InputError(f"{where} is not a result of `check`; choose another --out")
