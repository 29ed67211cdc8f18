"""A task's Compose file, vetted: nothing in it may reach the host.

Most only describe one container, and become a plain sandbox that either backend runs.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from terminal_gym.errors import InputError
from terminal_gym.sandbox.base import Project
from terminal_gym.sandbox.recipe import Recipe
from terminal_gym.tasks.folders import interpolation, layout
from terminal_gym.tasks.folders.config import MAX_CPUS, MAX_MEMORY_MB, valid_variables
from terminal_gym.tasks.folders.definition import Healthcheck, Machine
from terminal_gym.tasks.folders.policy import Policy
from terminal_gym.tasks.reading import read_yaml

#: The value of each variable that names a log folder on the host. Such mounts are left out.
HOST_LOGS = "/terminal-gym-logs"
#: The value of the variable that names the agent's container.
AGENT_CONTAINER = "terminal-gym-agent"

# What a sandbox does by itself; what has no effect, as no port is published; and what is left to Compose.
_OURS = {"build", "image", "command", "entrypoint", "environment", "env_file", "working_dir", "user", "healthcheck"}
_OURS |= {"deploy", "mem_limit", "cpus"}
_IDLE = {"ports", "expose", "container_name", "platform", "pull_policy", "labels", "logging", "network_mode"}
_IDLE |= {"stop_signal", "stop_grace_period", "mem_reservation", "memswap_limit"}
_SIDECAR_ONLY = {"restart", "tty", "stdin_open", "init", "read_only", "cap_drop", "ulimits", "pids_limit"}
_SURROUNDINGS = {"depends_on", "links", "networks", "volumes", "tmpfs", "hostname", "domainname", "extra_hosts"}
_SURROUNDINGS |= {"dns", "dns_search", "dns_opt", "shm_size"}

_UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}


@dataclass
class Reader:
    """`variables` are those that the task's harness would set."""

    file: Path
    root: Path
    policy: Policy
    variables: Mapping[str, str]
    timeout: float
    _volumes: dict[str, dict[str, Any]] = field(default_factory=dict)
    _folders: dict[Path, str] = field(default_factory=dict)

    def lay_over(self, machine: Machine, main: str | None) -> Machine:
        """`main` names the agent's service; without it, that is the one whose container is `AGENT_CONTAINER`."""
        dotenv = self.file.parent / ".env"
        own = interpolation.read_env_file(dotenv) if dotenv.is_file() else {}
        self.variables = {**own, **self.policy.variables, **self.variables}
        try:
            return self._read(interpolation.fill(read_yaml(self.file), self.variables), machine, main)
        except interpolation.Required as name:
            raise InputError(f"{self.file} asks for the host's ${name}; {self.policy.fix(str(name))}") from None
        except InputError:
            raise
        except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError) as error:
            raise InputError(
                f"{self.file} is not a valid Compose file ({error}); `docker compose config` shows the place"
            ) from None

    def _read(self, model: dict[str, Any], machine: Machine, main: str | None) -> Machine:
        self._allow(model, {"services", "networks", "volumes", "version", "name"}, "")
        services = {name: dict(service or {}) for name, service in model["services"].items()}
        services = {name: service for name, service in services.items() if not service.pop("profiles", None)}
        named = (name for name, service in services.items() if service.get("container_name") == AGENT_CONTAINER)
        main = main or next(named, "client" if len(services) != 1 else next(iter(services)))
        for name, volume in (model.get("volumes") or {}).items():
            self._allow(volume or {}, {"name", "labels", "driver"}, f"volumes.{name}.", driver="local")
            self._volumes[name] = {}
        networks = {name: self._network(name, network or {}) for name, network in (model.get("networks") or {}).items()}
        for name, service in services.items():
            self._vet(name, service)
        agent = services.pop(main, {})
        machine = self._as_machine(agent, machine)
        around = {main: self._surroundings(main, agent, main)}
        if not services and not around[main].keys() - {"networks"}:
            return machine
        for name, service in services.items():
            own = {key: service[key] for key in (_OURS | _SIDECAR_ONLY) - {"build", "image", "env_file"} & set(service)}
            around[name] = own | {"environment": self._environment(service)} | self._surroundings(name, service, main)
        images = {
            name: self._recipe(service) or self._refuse(f"{name} without an image")
            for name, service in services.items()
        }
        seeds = {volume: path for path, volume in self._folders.items() if path.is_dir()}
        project = Project(main, around, images, networks, self._volumes, seeds)
        return replace(machine, spec=replace(machine.spec, project=project))

    def _vet(self, name: str, service: dict[str, Any]) -> None:
        place = f"services.{name}."
        self._allow(service, _OURS | _IDLE | _SIDECAR_ONLY | _SURROUNDINGS, place)
        if service.get("network_mode") not in (None, "", "bridge", "default", "none"):
            self._refuse(f"{place}network_mode: {service['network_mode']}")
        if "host-gateway" in str(service.get("extra_hosts")):
            self._refuse(f"{place}extra_hosts: host-gateway")
        self._allow(service.get("deploy") or {}, {"resources", "restart_policy"}, f"{place}deploy.")
        for kind, amounts in ((service.get("deploy") or {}).get("resources") or {}).items():
            self._allow(amounts, {"cpus", "memory", "pids"}, f"{place}deploy.resources.{kind}.")

    def _as_machine(self, service: dict[str, Any], machine: Machine) -> Machine:
        spec = machine.spec
        amounts = ((service.get("deploy") or {}).get("resources") or {}).get("limits") or {}
        memory, cpus = amounts.get("memory") or service.get("mem_limit"), amounts.get("cpus") or service.get("cpus")
        limits = replace(spec.limits, cpus=_cpus(cpus or 0) or spec.limits.cpus)
        spec = replace(
            spec,
            image=self._recipe(service, spec.image),
            network=spec.network and service.get("network_mode") != "none",
            limits=replace(limits, memory_mb=_megabytes(memory)) if memory else limits,
            env={**self._environment(service), **spec.env},
            workdir=spec.workdir or _workdir(service.get("working_dir")),
        )
        if spec.image is None:
            raise InputError(f"{self.file} gives the agent's service no image; add a Dockerfile beside it")
        return Machine(
            spec,
            user=_name(service.get("user")),
            entrypoint=_argv(service.get("entrypoint")),
            command=_argv(service["command"]) if "command" in service else machine.command,
            healthchecks=(*_healthchecks(service.get("healthcheck") or {}), *machine.healthchecks),
        )

    def _recipe(self, service: dict[str, Any], default: Recipe | None = None) -> Recipe | None:
        if not (build := service.get("build")):
            image = service.get("image")
            if default or not image:  # with a Dockerfile, `image` only names the result
                return default
            return Recipe(f"FROM {_word(image)}\n", timeout=self.timeout)
        build = {"context": build} if isinstance(build, str) else build
        self._allow(build, {"context", "dockerfile", "args", "target", "platforms", "labels", "tags"}, "build.")
        context = self._path(build.get("context") or ".", "a build context")
        dockerfile = self._path(context / (build.get("dockerfile") or "Dockerfile"), "a Dockerfile")
        args, target = self._pairs(build.get("args")), _name(build.get("target"))
        return layout.recipe(dockerfile, context, self.timeout, args, target)

    def _environment(self, service: dict[str, Any]) -> dict[str, str]:
        found: dict[str, str] = {}
        for entry in _listed(service.get("env_file")):
            path = self._path(entry if isinstance(entry, str) else entry["path"], "an env_file")
            if path.exists() or isinstance(entry, str) or entry.get("required", True):
                found |= interpolation.read_env_file(path)
        return found | self._pairs(service.get("environment"))

    def _pairs(self, given: Any) -> dict[str, str]:
        """A list or a mapping. A name without a value asks for the variable of that name."""
        if not isinstance(given, dict):
            given = {
                name: value if sign else None for name, sign, value in (item.partition("=") for item in given or ())
            }
        values = {name: self.variables.get(name) if value is None else value for name, value in given.items()}
        return valid_variables({name: _text(value) for name, value in values.items() if value is not None})

    def _surroundings(self, name: str, service: dict[str, Any], main: str) -> dict[str, Any]:
        found = {key: service[key] for key in _SURROUNDINGS - {"tmpfs"} & set(service)}
        mounts = [self._mount(entry) for entry in service.get("volumes") or ()]
        mounts += [self._tmpfs(*entry.partition(":")[::2]) for entry in _listed(service.get("tmpfs"))]
        found["volumes"] = [mount for mount in mounts if mount]
        if isinstance(found.get("depends_on"), dict) and main in found["depends_on"]:
            found["depends_on"][main] = {"condition": "service_started"}
        if name != main and service.get("network_mode") == "none":
            found["network_mode"] = "none"
        elif name != main and (alias := service.get("container_name")):  # two episodes cannot share the name itself
            joined = found.get("networks") or ["default"]
            joined = {key: dict(joined[key] or {}) if isinstance(joined, dict) else {} for key in joined}
            found["networks"] = {
                key: {**way, "aliases": [*way.get("aliases", ()), alias]} for key, way in joined.items()
            }
        return {key: value for key, value in found.items() if value}

    def _mount(self, entry: str | dict[str, Any]) -> dict[str, Any] | None:
        """The task's own files are never mounted writable: a folder is copied into a volume, a file is read-only."""
        if isinstance(entry, str):
            source, target, mode = (*entry.split(":"), "")[:3] if ":" in entry else (None, entry, "")
            read_only, is_bind = "ro" in mode.split(","), source is not None and not re.match(r"\w", source)
        elif entry.get("type") == "tmpfs":
            return self._tmpfs(entry["target"], f"size={(entry.get('tmpfs') or {}).get('size', '64m')}")
        else:
            source, target = entry.get("source"), entry["target"]
            read_only, is_bind = bool(entry.get("read_only")), entry.get("type", "volume") != "volume"
        if source == HOST_LOGS or (is_bind and not source):
            return None
        if is_bind:
            path = self._path(source, f"what is mounted at {target}")
            if path.is_file() or (read_only and path.is_dir()):
                return {"type": "bind", "source": str(path), "target": target, "read_only": True}
            source = self._folders.setdefault(path, f"folder-{len(self._volumes)}")
            self._volumes[source] = {}
        volume = {"type": "volume", "target": target, "read_only": read_only, "volume": {"nocopy": is_bind}}
        return volume | ({"source": source} if source else {})

    def _tmpfs(self, target: str, options: str) -> dict[str, Any]:
        """As a volume, because only those can be shared with the sandbox and have files copied."""
        kept = ",".join(option for option in options.split(",") if re.fullmatch(r"(size|mode|uid|gid)=\w+", option))
        name = f"tmpfs-{len(self._volumes)}"
        self._volumes[name] = {"driver_opts": {"type": "tmpfs", "device": "tmpfs", "o": kept or "size=64m"}}
        return {"type": "volume", "source": name, "target": target, "volume": {"nocopy": True}}

    def _network(self, name: str, network: dict[str, Any]) -> dict[str, Any]:
        self._allow(network, {"name", "labels", "driver", "internal"}, f"networks.{name}.", driver="bridge")
        return {"internal": bool(network.get("internal"))}

    def _path(self, given: Any, what: str) -> Path:
        if str(given).startswith("~"):
            self._refuse(f"the host's {given}")
        return layout.inside(self.root, self.file.parent / given, f"{self.file}: {what}")

    def _allow(self, table: dict[str, Any], keys: set[str], place: str, **only: str) -> None:
        for key, value in table.items():
            known = key in keys and value == only.get(key, value)
            if value and not known and not key.startswith("x-"):
                self._refuse(place + key)

    def _refuse(self, what: str) -> Any:
        raise InputError(f"{self.file} asks for {what}, which no backend here allows; take it out")


def _healthchecks(check: dict[str, Any]) -> list[Healthcheck]:
    kind, *words = ["CMD-SHELL", test] if isinstance(test := check.get("test") or ["NONE"], str) else test
    if kind == "NONE" or check.get("disable"):
        return []
    times = {f"{key}_sec": _seconds(check.get(key, "30s")) for key in ("interval", "timeout")}
    command = shlex.join(words) if kind == "CMD" else " ".join(words)
    start = _seconds(check.get("start_period", "0s"))
    return [Healthcheck(command=command, retries=check.get("retries", 3), start_period_sec=start, **times)]


def _seconds(duration: str) -> float:
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(r"([\d.]+)(us|ms|s|m|h)", duration))


def _megabytes(size: object) -> int:
    if not (match := re.fullmatch(r"([\d.]+) ?([kmg]?)i?b?", str(size).lower())):
        raise ValueError(f"{size!r} is not a size")
    megabytes = float(match[1]) * 1024 ** " kmg".index(match[2] or " ") / (1 << 20)
    return int(min(max(megabytes, 16), MAX_MEMORY_MB))


def _cpus(count: Any) -> float:
    if not 0 <= float(count) <= MAX_CPUS:
        raise ValueError(f"{count!r} is not a number of CPUs")
    return float(count)


def _workdir(given: object) -> str | None:
    if (path := _name(given)) and not path.startswith("/"):
        raise ValueError(f"working_dir must be an absolute path, not {path!r}")
    return path


def _name(given: object) -> str | None:
    if isinstance(given, list | dict):
        raise ValueError(f"{given!r} is not a name")
    return None if given in (None, "") else _text(given)


def _argv(command: Any) -> tuple[str, ...] | None:
    return None if command is None else tuple(shlex.split(command) if isinstance(command, str) else map(str, command))


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str) else list(value or ())


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _word(image: str) -> str:
    if not re.fullmatch(r"\S+", image):
        raise ValueError(f"{image!r} is not an image's name")
    return image
