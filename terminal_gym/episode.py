"""One task in one sandbox with one shell, and the rule for whose fault a breakdown is."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from typing import Self

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox import backends
from terminal_gym.shell.session import Outcome, Shell, ShellStartError
from terminal_gym.tasks.base import NoVerdict, Task, Verdict

#: The verdict on an agent that has made its own sandbox unusable.
WRECKED = Verdict(0.0, {"sandbox-intact": False})

_STAGE_SECONDS = 120


class Wrecked(Exception):
    """No shell starts in this sandbox, though one does in an untouched sandbox."""


class Episode:
    def __init__(self, task: Task, seed: int, backend: str, max_output_chars: int = 16_000) -> None:
        self._task = task
        backend = backends.choose(backend, task.spec)
        self._untouched = partial(Episode, task, seed, backend)
        with ExitStack() as on_failure:
            self.sandbox = on_failure.enter_context(backends.open_sandbox(backend, task.spec))
            self._instance = task.start(self.sandbox, seed, partial(backends.open_sandbox, backend))
            self._shell = Shell(self.sandbox, task.user, max_output_chars)
            on_failure.pop_all()
        self.instruction = self._instance.instruction
        self.last = self._shell.outcome()

    def act(self, action: str, timeout: float) -> Outcome:
        try:
            self.last = self._shell.send(action, timeout)
        except ShellStartError:
            self._untouched().close()  # raises if the machine is at fault
            try:
                self._shell.restart()  # succeeds if it was at fault only for a moment
            except ShellStartError:
                raise Wrecked from None
            self.last = self._shell.outcome()
        return self.last

    def play(self, actions: Iterable[str]) -> str:
        """Run a script's actions, each to its end, and return what the last failing one said."""
        complaint = ""
        for action in actions:
            outcome = self.act(action, max(self._task.reference_seconds, _STAGE_SECONDS))
            if outcome.running:
                self.act("C-c", 5)
            complaint = outcome.output if outcome.exit_code else complaint
        return complaint

    def verify(self) -> Verdict:
        """A verifier that gives no verdict here, but does on an untouched sandbox, was broken by the agent."""
        try:
            return self._instance.verify()
        except NoVerdict:
            self.sandbox.require_alive()
        with self._untouched() as untouched:
            try:
                untouched._instance.verify()
            except NoVerdict as error:
                raise SandboxError(f"the verifier gives no verdict even on an untouched sandbox: {error}") from None
        return WRECKED

    def close(self) -> None:
        self.sandbox.close()
        self._shell.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
