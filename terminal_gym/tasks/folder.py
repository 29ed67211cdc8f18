"""A Harbor task folder: a Dockerfile, an instruction, a solution and tests."""

from __future__ import annotations

import base64
import codecs
import gzip
import json
import math
import os
import re
import shlex
import time
from dataclasses import replace
from pathlib import Path

from terminal_gym.errors import InputError, SandboxError
from terminal_gym.sandbox import files
from terminal_gym.sandbox.base import Limits, Sandbox, Spec
from terminal_gym.sandbox.files import File
from terminal_gym.sandbox.recipe import Recipe
from terminal_gym.tasks import harbor
from terminal_gym.tasks.base import (
    MAX_ACTION_BYTES,
    MAX_INSTRUCTION_CHARS,
    Instance,
    NoVerdict,
    Opener,
    Verdict,
)
from terminal_gym.tasks.reading import read_text

_CANARY = re.compile(r"\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*\n)+(?:[ \t]*\n)*", re.IGNORECASE)
_REWARDS = ("reward.json", "reward.txt")
_MAX_UPLOAD = 512 << 20


class FolderTask:
    dense = False
    max_steps = 200

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()
        self._require_layout()
        self.config = config = harbor.load(self.path / "task.toml")
        if unsupported := config.unsupported():
            raise InputError(f"{self.path} needs {' and '.join(unsupported)}, which this version cannot run")
        self.instruction = _CANARY.sub("", read_text(self.path / "instruction.md"))
        if not 0 < len(self.instruction.strip()) <= len(self.instruction) <= MAX_INSTRUCTION_CHARS:
            raise InputError(f"{self.path}/instruction.md must hold 1 to {MAX_INSTRUCTION_CHARS:,} characters")
        if not (self.path / "tests/test.sh").is_file():
            raise InputError(f"{self.path} has no tests/test.sh; add one that writes /logs/verifier/reward.txt")
        environment = config.environment
        self.spec = Spec(
            image=self._recipe(),
            network=environment.network_mode == "public",
            limits=Limits(environment.memory_mb, 4096, environment.storage_mb),
            env=environment.env,
            workdir=environment.workdir,
        )
        self.user = config.agent.user
        self.max_seconds = config.agent.timeout_sec or math.inf
        self.reference_seconds = config.agent.timeout_sec or 3600

    def start(self, sandbox: Sandbox, seed: int, opener: Opener) -> Instance:
        script = "mkdir -p /logs/{agent,verifier,artifacts} && chmod 777 /logs/* && "
        script += f"mkdir -p {shlex.quote(sandbox.workdir)}"
        if (self.user or sandbox.config.user) not in ("root", "0"):
            script += " && mkdir -p /solution && chmod 777 /solution"  # for the reference's own upload
        sandbox.require(script, "prepare the image, which needs bash and coreutils")
        if self.config.verifier.user:
            sandbox.require("true", "run as verifier.user", user=self.config.verifier.user)
        if sandbox.config.entrypoint:
            command = shlex.join([*sandbox.config.entrypoint, "sh", "-c", "sleep infinity"])
            sandbox.require(f"set -m; {command} >/dev/null 2>&1 &", "start the entrypoint", user=None)
        if self.config.environment.healthcheck:
            _await_health(sandbox, self.config.environment.healthcheck)
        return Instance(self.instruction, lambda: self.verify(sandbox))

    def verify(self, sandbox: Sandbox) -> Verdict:
        verifier = self.config.verifier
        paths = [f"/logs/verifier/{name}" for name in _REWARDS]
        sandbox.run(f"rm -rf {' '.join(paths)}; mkdir -p /logs/verifier; chmod 777 /logs/verifier")
        if any(sandbox.read(path) is not None for path in paths):
            raise NoVerdict("an earlier reward file could not be removed")
        if not sandbox.upload(files.as_tree(self._scripts("tests", "test.sh"), "/tests")):
            raise NoVerdict("the tests could not be copied to /tests")
        result = sandbox.run("/tests/test.sh", user=verifier.user, env=verifier.env, timeout=verifier.timeout_sec)
        if result.timed_out:
            raise NoVerdict(f"tests/test.sh ran for more than {verifier.timeout_sec:g} s (verifier.timeout_sec)")
        for path in paths:
            if (content := sandbox.read(path)) is not None:
                return _verdict(path, content)
        raise NoVerdict(f"tests/test.sh wrote no {paths[1]}. Its last output: {result.output[-1000:]}")

    def reference_actions(self) -> list[str]:
        """The actions carry `solution/` in with them, so they work in any episode of this task."""
        if not self.has_solution:
            raise InputError(f"{self.path} has no solution/solve.sh; add one to get a reference")
        archive = gzip.compress(files.pack(self._scripts("solution", "solve.sh")), mtime=0)
        size = MAX_ACTION_BYTES // 2
        parts = [base64.encodebytes(archive[start : start + size]).decode() for start in range(0, len(archive), size)]
        env = {"DEBIAN_FRONTEND": "noninteractive", **self.config.solution.env}
        solve = shlex.join(["env", *(f"{name}={value}" for name, value in env.items()), "/solution/solve.sh"])
        return [
            *(f"mkdir -p /solution && base64 -d >>/solution/.tgz <<'END.'\n{part}END." for part in parts),
            f"tar -xzf /solution/.tgz -C /solution && rm /solution/.tgz && {solve} </dev/null",
        ]

    @property
    def has_solution(self) -> bool:
        return (self.path / "solution/solve.sh").is_file()

    def _require_layout(self) -> None:
        if not self.path.is_dir():
            raise InputError(f"{self.path} is not a folder; give the folder that holds task.toml")
        if not (self.path / "task.toml").exists():
            if (self.path / "task.yaml").exists():
                raise InputError(f"{self.path} is in the older task.yaml format; run `harbor task migrate` on it")
            raise InputError(f"{self.path} has no task.toml; give a Harbor task's folder (the file may be empty)")
        if any((self.path / "environment").glob("docker-compose.y*ml")):
            raise InputError(f"{self.path} needs Docker Compose, and this version runs single containers only")
        try:
            for path in files.walk(self.path):
                if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(self.path):
                    raise InputError(f"{path} is a link that leaves the task; replace it with a copy")
        except OSError as error:
            raise InputError(f"{error.filename} cannot be read: {error.strerror}") from None

    def _recipe(self) -> Recipe:
        environment, context = self.config.environment, self.path / "environment"
        dockerfile = context / "Dockerfile"
        if environment.docker_image:
            loose = context.is_dir() and any(context.iterdir()) and not dockerfile.exists()
            source = f"FROM {environment.docker_image}\n" + f"COPY . {environment.workdir or '.'}\n" * loose
            return Recipe(source, context if loose else None, environment.build_timeout_sec)
        if not dockerfile.is_file():
            raise InputError(f"{self.path} has no environment/Dockerfile; add one, or set environment.docker_image")
        return Recipe(read_text(dockerfile), context, environment.build_timeout_sec)

    def _scripts(self, folder: str, entry: str) -> dict[str, File]:
        """A folder's files, with shell scripts mended if Windows saved them."""
        root = self.path / folder
        paths = list(files.walk(root))
        if sum(path.lstat().st_size for path in paths) > _MAX_UPLOAD:
            raise InputError(f"{root} is over the limit of {_MAX_UPLOAD >> 20} MB; move data into the image")
        tree = {}
        for path in paths:
            file = files.load(path.resolve() if path.is_file() else path)
            if path.suffix == ".sh":
                file = replace(file, data=file.data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"))
            tree[path.relative_to(root).as_posix()] = file
        return tree | {entry: replace(tree[entry], mode=0o755)}


def _verdict(path: str, content: bytes) -> Verdict:
    """With named rewards, the one called `reward` counts, or else their mean."""
    try:
        named = json.loads(content) if path.endswith(".json") else {"reward": float(content)}
        if not all(isinstance(value, int | float) and math.isfinite(value) for value in named.values()):
            raise ValueError
        score = named["reward"] if "reward" in named else sum(named.values()) / len(named)
    except (ValueError, AttributeError, ArithmeticError, RecursionError):
        raise NoVerdict(f"{path} holds {content[:60]!r}, not a finite number or an object of them") from None
    return Verdict(float(score), {name: value >= 1 for name, value in named.items()})


def _await_health(sandbox: Sandbox, check: harbor.Healthcheck) -> None:
    deadline = time.monotonic() + check.start_period_sec + check.retries * check.interval_sec
    while not (result := sandbox.run(check.command, user=None, timeout=check.timeout_sec)).ok:
        if time.monotonic() > deadline:
            raise SandboxError(f"the task's healthcheck never passed: {check.command}: {result.output[-500:]}")
        time.sleep(min(check.interval_sec, 0.25))
