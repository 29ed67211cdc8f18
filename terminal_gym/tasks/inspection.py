"""Runs what an agent wrote, away from the agent: on a copy, in a sandbox that it never touched."""

from __future__ import annotations

import hashlib
from dataclasses import replace

from terminal_gym.sandbox.base import Sandbox
from terminal_gym.sandbox.files import as_tree, pack
from terminal_gym.tasks.base import Opener
from terminal_gym.tasks.parts import Files
from terminal_gym.tasks.stages import FINDING


class Inspector:
    """A `Workspace` over one stage's folder. It runs a script again only if the folder has changed."""

    def __init__(self, sandbox: Sandbox, opener: Opener, folder: str, seconds: float) -> None:
        self._sandbox, self._opener, self._folder, self._seconds = sandbox, opener, folder, seconds
        self._outputs: dict[bytes, str] = {}

    def run(self, script: str, files: Files | None = None) -> str:
        copy = {**self._sandbox.download(self._folder), **(files or {})}
        copy.pop(FINDING, None)
        tree = as_tree(copy, self._folder)
        key = hashlib.sha256(script.encode() + pack(tree)).digest()
        if key not in self._outputs:
            with self._opener(replace(self._sandbox.spec.alone(network=False), workdir=self._folder)) as fresh:
                # If anything fails after this has worked, the agent's files are the cause.
                fresh.require(f"mkdir -p {self._folder}", "prepare a sandbox for the checks")
                self._outputs[key] = fresh.run(script, timeout=self._seconds).output if fresh.upload(tree) else ""
        return self._outputs[key]
