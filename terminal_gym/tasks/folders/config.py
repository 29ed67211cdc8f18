"""Harbor's `task.toml`. As in Harbor, unknown keys are ignored; so are those that only describe the task."""

from __future__ import annotations

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, FiniteFloat, model_validator

from terminal_gym.errors import InputError
from terminal_gym.tasks.folders.definition import Artifact, Healthcheck, Hook, Seconds, User
from terminal_gym.tasks.reading import read_text, validate

MAX_CPUS, MAX_MEMORY_MB = 4096, 1 << 22

_SIZE = re.compile(r"\s*(\d{1,18}(?:\.\d+)?)\s*([GMK])\s*", re.IGNORECASE)


def valid_variables(env: dict[str, str]) -> dict[str, str]:
    for name, value in env.items():
        if not name or "=" in name or "\0" in name + value:
            raise ValueError(f"{name!r} cannot be an environment variable")
    return env


Env = Annotated[dict[str, str], AfterValidator(valid_variables)]
Network = Literal["public", "no-network", "allowlist"]
Artifacts = list[Annotated[Artifact, BeforeValidator(lambda item: {"source": item} if isinstance(item, str) else item)]]


class Phase(BaseModel):
    network_mode: Network | None = None
    allowed_hosts: list[str] | None = None

    @model_validator(mode="after")
    def _hosts_need_an_allowlist(self) -> Self:
        if self.allowed_hosts and self.network_mode != "allowlist":
            raise ValueError('allowed_hosts needs network_mode = "allowlist"')
        return self


class McpServer(BaseModel):
    name: str
    transport: Literal["sse", "stdio", "streamable-http", "http"] = "sse"
    url: str | None = None
    command: str | None = None
    args: list[str] = []


class Environment(Phase):
    build_timeout_sec: Seconds = 600
    docker_image: str | None = Field(default=None, pattern=r"^\S+$")
    os: Annotated[str, AfterValidator(str.lower)] = "linux"
    workdir: str | None = Field(default=None, pattern=r"^/[^\x00]*$")
    cpus: float | None = Field(default=None, gt=0, le=MAX_CPUS)
    memory_mb: int = Field(default=2048, ge=16, le=MAX_MEMORY_MB)
    storage_mb: int = Field(default=10240, ge=1, le=1 << 24)
    gpus: int = 0
    tpu: dict[str, Any] | None = None
    env: Env = {}
    network_mode: Network = "public"
    skills_dir: str | None = None
    healthcheck: Healthcheck | None = None
    mcp_servers: list[McpServer] = []

    @model_validator(mode="before")
    @classmethod
    def _old_spellings(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = dict(data)
        for old in ("memory", "storage"):
            if isinstance(data.get(old), str):
                if not (size := _SIZE.fullmatch(data[old])):
                    raise ValueError(f"{old} must be a size such as '2G', not {data[old]!r}")
                megabytes = int(float(size[1]) * {"G": 1024, "M": 1, "K": 1 / 1024}[size[2].upper()])
                if data.setdefault(f"{old}_mb", megabytes) != megabytes:
                    raise ValueError(f"{old} and {old}_mb disagree")
        if not isinstance(allowed := data.get("allow_internet", True), bool):
            raise ValueError(f"allow_internet must be true or false, not {allowed!r}")
        data.setdefault("network_mode", "public" if allowed else "no-network")
        return data


class Agent(Phase):
    timeout_sec: Seconds | None = None
    user: User = None


class Verifier(Phase):
    timeout_sec: Seconds = 600
    user: User = None
    env: Env = {}
    environment_mode: Literal["shared", "separate"] | None = None
    environment: Environment | None = None
    collect: list[Hook] = []

    @model_validator(mode="after")
    def _an_environment_is_separate(self) -> Self:
        if self.environment is not None:
            if self.environment_mode == "shared":
                raise ValueError("a shared verifier cannot have an environment of its own")
            self.environment_mode = "separate"
        return self


class Solution(BaseModel):
    env: Env = {}


class Step(BaseModel):
    name: str
    agent: Agent = Agent()
    verifier: Verifier = Verifier()
    min_reward: FiniteFloat | dict[str, FiniteFloat] | None = None
    healthcheck: Healthcheck | None = None
    artifacts: Artifacts = []

    @model_validator(mode="after")
    def _names_a_folder(self) -> Self:
        if self.name in ("", ".", "..") or re.search(r"[/\\\0]", self.name):
            raise ValueError(f"{self.name!r} cannot name a folder under steps/")
        return self


class Config(BaseModel):
    agent: Agent = Agent()
    verifier: Verifier = Verifier()
    solution: Solution = Solution()
    environment: Environment = Environment()
    artifacts: Artifacts = []
    steps: list[Step] = Field(default=[], max_length=1000)
    multi_step_reward_strategy: Literal["mean", "final"] = "mean"

    @model_validator(mode="after")
    def _steps_differ(self) -> Self:
        if len({step.name for step in self.steps}) < len(self.steps):
            raise ValueError("two steps have the same name")
        return self


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{path} is not valid TOML: {error}; correct that line") from None


def load(path: Path) -> Config:
    return validate(Config, read_toml(path), path, "correct that key")
