"""Harbor's `task.toml`, as far as single-container tasks go. Unknown keys are ignored, as Harbor does."""

from __future__ import annotations

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from terminal_gym.errors import InputError
from terminal_gym.tasks.reading import read_text, validate

_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([GMK])\s*", re.IGNORECASE)
_TEMPLATE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")


def _without_host_variables(env: dict[str, str]) -> dict[str, str]:
    resolved = {}
    for name, value in env.items():
        if not name or "=" in name or "\0" in name + value:
            raise ValueError(f"{name!r} cannot be an environment variable")
        template = _TEMPLATE.fullmatch(value)
        if template and template[2] is None:
            raise ValueError(f"{name} asks for the host's ${template[1]}, which tasks never see, and has no default")
        resolved[name] = template[2] if template else value
    return resolved


Env = Annotated[dict[str, str], AfterValidator(_without_host_variables)]
User = Annotated[str | None, BeforeValidator(str)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Network = Literal["public", "no-network", "allowlist"]


class Agent(BaseModel):
    timeout_sec: Seconds | None = None
    user: User = None
    network_mode: Network | None = None


class Verifier(BaseModel):
    timeout_sec: Seconds = 600
    user: User = None
    env: Env = {}
    network_mode: Network | None = None
    environment_mode: Literal["shared", "separate"] = "shared"
    environment: dict[str, Any] | None = None
    collect: list[Any] = []


class Solution(BaseModel):
    env: Env = {}


class Healthcheck(BaseModel):
    command: str
    interval_sec: float = Field(default=5, ge=0)
    timeout_sec: Seconds = 30
    start_period_sec: float = Field(default=0, ge=0)
    retries: int = Field(default=3, ge=0)


class Environment(BaseModel):
    build_timeout_sec: Seconds = 600
    docker_image: str | None = Field(default=None, pattern=r"^\S+$")
    os: str = "linux"
    workdir: str | None = Field(default=None, pattern=r"^/")
    memory_mb: int = Field(default=2048, ge=16, le=1 << 24)
    storage_mb: int = Field(default=10240, ge=1, le=1 << 30)
    gpus: int = 0
    tpu: dict[str, Any] | None = None
    env: Env = {}
    network_mode: Network = "public"
    healthcheck: Healthcheck | None = None
    mcp_servers: list[Any] = []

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


class Config(BaseModel):
    agent: Agent = Agent()
    verifier: Verifier = Verifier()
    solution: Solution = Solution()
    environment: Environment = Environment()
    steps: list[Any] = []

    def unsupported(self) -> list[str]:
        """What the task asks for that we would get wrong."""
        environment, verifier = self.environment, self.verifier
        phases = {self.agent.network_mode, verifier.network_mode} - {None, environment.network_mode}
        asked = {
            "several steps": self.steps,
            "a separate verifier": verifier.environment_mode == "separate" or verifier.environment is not None,
            "collect hooks": verifier.collect,
            "a network allowlist": environment.network_mode == "allowlist",
            "a network mode that changes between phases": phases,
            "an accelerator": environment.gpus or environment.tpu,
            "MCP servers": environment.mcp_servers,
            f"the {environment.os} operating system": environment.os != "linux",
        }
        return [name for name, wanted in asked.items() if wanted]


def load(path: Path) -> Config:
    try:
        data = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}; correct that line") from None
    return validate(Config, data, path, "correct that key")
