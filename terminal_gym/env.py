"""The Gymnasium environment. docs/environment.md states its contract."""

from __future__ import annotations

import math
import os
import time
from collections import deque
from collections.abc import Collection, Mapping
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import gymnasium as gym

from terminal_gym import registry
from terminal_gym.episode import Episode, Wrecked, patient_reference
from terminal_gym.errors import ActionTypeError, InputError, SandboxError
from terminal_gym.ids import FOLDER_ID
from terminal_gym.sandbox import backends
from terminal_gym.snapshot import FORMAT, Snapshot
from terminal_gym.spaces import TerminalText
from terminal_gym.tasks import lineage
from terminal_gym.tasks.base import MAX_ACTION_BYTES, MAX_INSTRUCTION_CHARS, SUBMIT, Verdict
from terminal_gym.tasks.composed import ComposedTask
from terminal_gym.tasks.folders.policy import Policy
from terminal_gym.tasks.folders.task import FolderTask

Step = tuple[str, float, bool, bool, dict[str, Any]]

_MIN_OUTPUT_CHARS, _MAX_OUTPUT_CHARS = 64, 1 << 24
_RENDERED_STEPS = 200


class TerminalEnv(gym.Env[str, str]):
    """Actions are text for bash, and observations are what a person would see.

    Nothing starts before `reset`. The sandbox ends with the episode, on `close`, or with this process.
    """

    metadata = {"render_modes": ["ansi", "human"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        backend: str = "auto",
        reward: str = "sparse",
        command_timeout: float = 60,
        max_output_chars: int = 16_000,
        max_steps: int | None = None,
        max_seconds: float | None = None,
        on_fault: str = "raise",
        network: bool = True,
        host_variables: Collection[str] = (),
        render_mode: str | None = None,
        _record: str | None = None,
        _text: str | None = None,
        _folder: str | None = None,
        _digest: str | None = None,
    ) -> None:
        backends.check_name(backend)
        _one_of("reward", reward, "sparse", "fraction", "dense")
        _one_of("on_fault", on_fault, "raise", "mark")
        _one_of("render_mode", render_mode, None, *self.metadata["render_modes"])
        _within("command_timeout", command_timeout, Real, 0.001)
        _within("max_output_chars", max_output_chars, Integral, _MIN_OUTPUT_CHARS, _MAX_OUTPUT_CHARS)
        self._task = task = _load(path, _record, _text, _folder, _policy(network, host_variables))
        self._own_step_limits = max_seconds is None
        self._max_steps = task.max_steps if max_steps is None else max_steps
        self._max_seconds = task.max_seconds if max_seconds is None else max_seconds
        _within("max_steps", self._max_steps, Integral, 1)
        _within("max_seconds", self._max_seconds, Real, 0.001)
        if reward == "dense" and not task.dense:
            raise InputError(
                "reward='dense' would run a task folder's tests where the agent can see them; "
                "use 'sparse' or 'fraction'"
            )
        self._backend, self._reward, self._on_fault = backend, reward, on_fault
        self._command_timeout, self._max_output_chars = command_timeout, max_output_chars
        self._episode: Episode | None = None
        self._transcript: deque[str] = deque(maxlen=_RENDERED_STEPS)
        self.render_mode = render_mode
        self.action_space = TerminalText(MAX_ACTION_BYTES)
        self.observation_space = TerminalText(max(max_output_chars, MAX_INSTRUCTION_CHARS))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        """Start a new sandbox. `seed` fixes the task's data, unless `options={"snapshot": ...}` does."""
        snapshot = self._snapshot_in(options or {})
        seed = int(seed) if isinstance(seed, Integral) else seed
        super().reset(seed=seed)
        self.close()
        seed = snapshot.seed if snapshot else int(self.np_random.integers(1 << 62)) if seed is None else seed
        self._episode = episode = Episode(self._task, seed, self._backend, self._max_output_chars, snapshot)
        self._paid = episode.verify().score if snapshot and self._reward == "dense" else 0.0
        self._steps, self._deadline = 0, time.monotonic() + self._max_seconds
        self._transcript.clear()
        self._show(episode.instruction.rstrip("\n") + "\n\n")
        return episode.instruction, _info(episode)

    def step(self, action: str) -> Step:
        _check_action(action)
        episode = self._episode
        if episode is None:
            raise gym.error.ResetNeeded("no episode is running; call reset() before step()")
        prompt = "> " if episode.last.running else "$ "
        try:
            result = self._step(episode, action)
        except SandboxError as error:
            self.close()
            if self._on_fault == "raise":
                raise
            ending = {"success": False, "checks": {}, "rewards": {}, "invalid": True, "fault": str(error)}
            result = (
                "[the sandbox failed; this episode is invalid]\n",
                0.0,
                False,
                True,
                _info(episode) | ending,
            )
        self._show(f"{prompt}{action[: self._max_output_chars]}\n{result[0]}".rstrip("\n") + "\n")
        return result

    def reference_actions(self) -> list[str]:
        """A solution, without the final `submit`. It holds waits if it may outlast `command_timeout`."""
        return patient_reference(self._task, self._command_timeout, self._max_steps)

    def snapshot(self) -> Snapshot:
        """A picklable handle on the files, the working directory and the exported variables. No process is kept."""
        if self._episode is None:
            raise gym.error.ResetNeeded("no episode is running; call reset() before snapshot()")
        return self._episode.snapshot(self._digest)

    def render(self) -> Any:
        """With `render_mode="ansi"`, the transcript so far. "human" prints each step as it happens."""
        return "".join(self._transcript) if self.render_mode == "ansi" else None

    def close(self) -> None:
        episode, self._episode = self._episode, None
        if episode:
            episode.close()

    @cached_property
    def _digest(self) -> str:
        return lineage.task_digest(self._task)

    def _snapshot_in(self, options: Mapping[str, Any]) -> Snapshot | None:
        if not isinstance(options, Mapping):
            raise InputError(f"options is a {type(options).__name__}; pass a dict, such as {{'snapshot': ...}}")
        if unknown := [name for name in options if name != "snapshot"]:
            raise InputError(f"reset() has no option {unknown[0]!r}; its only one is 'snapshot'")
        if (snapshot := options.get("snapshot")) is None:
            return None
        if not isinstance(snapshot, Snapshot):
            raise InputError(f"the snapshot is a {type(snapshot).__name__}; pass what env.unwrapped.snapshot() gave")
        if snapshot.format != FORMAT:
            raise InputError(f"the snapshot is in format {snapshot.format}, and this release reads {FORMAT}; upgrade")
        if snapshot.task != self._digest:
            raise InputError("the snapshot is of another task; restore it in an environment of the same ID")
        return snapshot

    def _step(self, episode: Episode, action: str) -> Step:
        self._steps += 1
        deadline = min(self._deadline, episode.deadline if self._own_step_limits else math.inf)
        submitted, seconds_left = action.strip() == SUBMIT, deadline - time.monotonic()
        if submitted:
            output = "[submitted]\n"
        elif seconds_left <= 0:
            output = "[time is up]\n"
        else:
            try:
                output = episode.act(action, min(self._command_timeout, seconds_left)).output
            except Wrecked:
                return self._end(episode, "[no shell can start in this sandbox any more]\n", episode.wrecked(), False)
        if self._steps >= self._max_steps or time.monotonic() >= self._deadline:
            return self._end(episode, output, episode.finish(), True)
        if (late := time.monotonic() >= deadline) or submitted:
            if verdict := episode.submit():
                return self._end(episode, output, verdict, late)
            output = "[time is up for that step]\n" * (not submitted) + episode.instruction
            return output[:MAX_INSTRUCTION_CHARS], 0.0, False, False, _info(episode)
        reward = self._pay(episode.verify()) if self._reward == "dense" else 0.0
        return output, reward, False, False, _info(episode)

    def _end(self, episode: Episode, output: str, verdict: Verdict, truncated: bool) -> Step:
        self.close()
        rewards = dict(verdict.rewards) or {"reward": verdict.score}
        ending = {"success": verdict.success, "checks": dict(verdict.checks), "rewards": rewards, "invalid": False}
        return output, self._pay(verdict), True, truncated, _info(episode) | ending

    def _pay(self, verdict: Verdict) -> float:
        """What is earned and not yet paid, so that an episode's rewards add up to its final score."""
        earned = float(verdict.success) if self._reward == "sparse" else verdict.score
        due, self._paid = earned - self._paid, earned
        return due

    def _show(self, text: str) -> None:
        if self.render_mode == "human":
            print(text, end="", flush=True)
        elif self.render_mode == "ansi":
            self._transcript.append(text)


def _load(
    path: object, file: str | None, text: str | None, folder: str | None, policy: Policy
) -> ComposedTask | FolderTask:
    if file is not None and path is None:
        record, directory = registry.load(file, text)
        return record.task(directory, policy)
    if folder is not None and path is None:
        return FolderTask(folder, policy)
    if file or folder or not isinstance(path, str | os.PathLike):
        raise InputError(f"a task folder is played with gym.make({FOLDER_ID!r}, path=FOLDER), and only so")
    return FolderTask(os.fspath(path), policy)


def _policy(network: object, host_variables: Collection[str]) -> Policy:
    if not isinstance(network, bool):
        raise InputError(f"network must be True (as the task says) or False (none), not {network!r}")
    is_list = isinstance(host_variables, Collection) and not isinstance(host_variables, str | dict)
    if not is_list or not all(isinstance(name, str) for name in host_variables):
        raise InputError("host_variables must be a list of names, such as ['OPENAI_API_KEY']")
    return Policy(network, frozenset(host_variables))


def _info(episode: Episode) -> dict[str, Any]:
    return {"exit_code": episode.last.exit_code, "running": episode.last.running, "cwd": episode.last.cwd}


def _check_action(action: object) -> None:
    if not isinstance(action, str):
        raise ActionTypeError(f"an action is text for bash, not {type(action).__name__}; pass a str")
    if len(action) > MAX_ACTION_BYTES or len(action.encode(errors="replace")) > MAX_ACTION_BYTES:
        raise InputError(f"an action may hold at most 1 MB ({MAX_ACTION_BYTES:,} bytes); split it over several steps")


def _one_of(name: str, value: object, *options: object) -> None:
    if value not in options:
        raise InputError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")


def _within(name: str, value: Any, kind: type, low: float, high: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, kind) or not low <= float(value) <= high:  # type: ignore[arg-type]
        bounds = f"from {low} to {high:,}" if high < math.inf else f"of at least {low}"
        raise InputError(f"{name} must be a {'whole ' * (kind is Integral)}number {bounds}, not {value!r}")
