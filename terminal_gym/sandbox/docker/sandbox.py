"""The Docker sandbox."""

from __future__ import annotations

import os
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from docker.errors import APIError, DockerException
from docker.types import DriverConfig, LogConfig, Mount, Ulimit

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox import files, lifeline
from terminal_gym.sandbox.base import (
    CAPABILITIES,
    HOSTNAME,
    INIT_PRELUDE,
    MAX_OUTPUT,
    WRITABLE,
    ImageConfig,
    Result,
    Sandbox,
    Spec,
    Terminal,
)
from terminal_gym.sandbox.docker import engine
from terminal_gym.sandbox.docker.execs import Exec
from terminal_gym.sandbox.docker.processes import DockerProcesses
from terminal_gym.sandbox.files import Tree

# Process 1 becomes a user that no task has, so the agent can neither trace it nor reach its input.
# It must start as root, or the engine gives no capabilities to anything started later.
_BECOME = "chroot --userspec=65533:65533 /"
_INIT = f"{INIT_PRELUDE}; PATH+=:/usr/sbin:/sbin; {_BECOME} true && exec {_BECOME} cat; exec cat"

# How the engine words a path that the agent has made unusable.
_BAD_PATH = ("not a directory", "too many links", "too many levels", "name too long", "no such file")


class DockerSandbox(Sandbox):
    processes: DockerProcesses

    def __init__(self, spec: Spec) -> None:
        recipe = spec.image or engine.base_recipe()
        with ExitStack() as cleanup, engine.translated("start a container"):
            self._api = api = cleanup.enter_context(closing(engine.connect()))
            super().__init__(spec, ImageConfig.from_oci(engine.ensure(api, recipe)))
            self._id = api.create_container(
                recipe.tag,
                entrypoint=["bash", "-c", _INIT],
                command=[],
                user="0:0",
                working_dir="/",
                hostname=HOSTNAME,
                stdin_open=True,
                labels={"terminal-gym": str(os.getpid())},
                healthcheck={"test": ["NONE"]},
                host_config=api.create_host_config(**self._confinement()),
                use_config_proxy=False,
            )["Id"]
            cleanup.callback(self._remove)
            attached = api.attach_socket(self._id, params={"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
            self._line = cleanup.enter_context(lifeline.hold(engine.raw_socket(attached)))
            api.start(self._id)
            self._terminal_user: str | None = None
            self.processes = DockerProcesses(lambda: self._exec(["bash"], self._terminal_user, {}))
            cleanup.callback(self.processes.close)
            self._cleanup = cleanup.pop_all()

    def _confinement(self) -> dict[str, Any]:
        limits = self.spec.limits
        options: dict[str, Any] = {
            "auto_remove": True,
            "cap_drop": ["ALL"],
            "cap_add": [name.upper() for name in CAPABILITIES],
            "security_opt": ["no-new-privileges"],
            "network_mode": engine.network(self._api) if self.spec.network else "none",
            "extra_hosts": {HOSTNAME: "127.0.0.1"},
            "mem_limit": limits.memory_mb << 20,
            "memswap_limit": limits.memory_mb << 20,
            "pids_limit": limits.processes,
            "ulimits": [
                Ulimit(name=name, soft=value, hard=value)
                for name, value in (("core", 0), ("fsize", limits.disk_mb << 20))
            ],
            "log_config": LogConfig(type="none"),
            "runtime": os.environ.get("TERMINAL_GYM_DOCKER_RUNTIME") or None,
        }
        if self.spec.image is None:
            # Volumes, because the engine cannot copy files to or from a plain tmpfs mount.
            tmpfs = DriverConfig("local", {"type": "tmpfs", "device": "tmpfs", "o": f"size={limits.disk_mb}m"})
            options["mounts"] = [Mount(path, None, no_copy=True, driver_config=tmpfs) for path in WRITABLE]
            options["read_only"] = True
        return options

    def spawn(self, argv: Sequence[str], *, user: str | None, env: Mapping[str, str]) -> Terminal:
        self._terminal_user = user
        return self._exec(argv, user, {**self.env, **env}, tty=True)

    def run(
        self,
        script: str,
        *,
        user: str | None = "root",
        env: Mapping[str, str] | None = None,
        timeout: float = 60,
    ) -> Result:
        argv = ["bash", "-c", f"read -r; echo $$; exec </dev/null 2>&1; {self._in_workdir(script)}"]
        process = self._exec(argv, user, {**self.env, **(env or {})})
        process.send("\n")
        pid, output, timed_out = b"", bytearray(), False
        deadline = time.monotonic() + timeout
        try:
            while piece := process.receive(deadline):
                output += piece
                if not pid and (pid := bytes(output.partition(b"\n")[0])).isdigit():
                    del output[: len(pid) + 1]
                del output[:-MAX_OUTPUT]
        except TimeoutError:
            timed_out = True
            if pid.isdigit():
                self._exec(["bash", "-c", f"kill -KILL -- -{int(pid)}"], "root", {}).close()
        finally:
            process.close()
        exit_code = process.exit_code()
        self.require_alive()
        return Result(exit_code, output.decode(errors="replace"), timed_out)

    def upload(self, tree: Tree) -> bool:
        left = dict(tree)
        with engine.translated("copy files into the container"):
            for folder in ("",) if self.spec.image else WRITABLE:
                names = [name for name in left if name.startswith(f"{folder}/")]
                part = {name.removeprefix(folder): left.pop(name) for name in names}
                try:
                    if part:
                        self._api.put_archive(self._id, folder or "/", files.pack(part))
                except APIError:
                    self.require_alive()
                    return False
        return not left

    @contextmanager
    def _archive(self, path: str) -> Iterator[Iterator[bytes]]:
        # The SDK's get_archive gives no way to close a stream that is not read to its end.
        url = f"{self._api.base_url}/v{self._api.api_version}/containers/{self._id}/archive"
        with (
            engine.translated("copy files from the container"),
            self._api.get(
                url,
                params={"path": os.fsencode(path)},
                headers={"Accept-Encoding": "identity"},
                stream=True,
                timeout=120,
            ) as response,
        ):
            if response.ok:
                yield response.iter_content(1 << 16)
            elif response.status_code == 404 or any(cause in response.text for cause in _BAD_PATH):
                yield iter(())
            else:
                raise SandboxError(f"could not copy {path} from the container: {response.text.strip()}")
        self.require_alive()

    def require_alive(self) -> None:
        with suppress(DockerException, OSError):
            if lifeline.is_held(self._line) and self._api.inspect_container(self._id)["State"]["Running"]:
                return
        raise SandboxError("the container is gone: it was closed, killed from outside, or Docker stopped")

    def close(self) -> None:
        if lifeline.is_held(self._line):
            with suppress(OSError):
                self._line.shutdown(socket.SHUT_RDWR)
            self._cleanup.close()

    def _exec(self, argv: Sequence[str], user: str | None, env: Mapping[str, str], tty: bool = False) -> Exec:
        user = user or self.config.user
        # By number, root is still there after an agent has deleted /etc/passwd.
        return Exec(self._api, self._id, argv, "0:0" if user == "root" else user, env, tty)

    def _remove(self) -> None:
        with suppress(DockerException, OSError):
            try:
                self._api.remove_container(self._id, v=True, force=True)
            except APIError:  # it is removing itself
                self._api.wait(self._id, condition="removed", timeout=60)
