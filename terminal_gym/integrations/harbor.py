"""Our sandboxes as a Harbor environment: `harbor run -e terminal_gym.integrations.harbor:Environment`."""

from __future__ import annotations

import asyncio
import io
import posixpath
import secrets
import shlex
import tarfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities
from harbor.models.task.config import NetworkMode, NetworkPolicy

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox import backends, files
from terminal_gym.sandbox.base import Sandbox
from terminal_gym.sandbox.files import File, Tree
from terminal_gym.tasks.folders import config, harbor, startup
from terminal_gym.tasks.reading import validate

__all__ = ["Environment"]

_MAX_DOWNLOAD = 1 << 30
_NO_TIMEOUT = 1e6

# Harbor sees to these itself.
_NOT_OURS = {"env", "healthcheck", "mcp_servers", "network_mode", "allowed_hosts", "allow_internet"}


class Environment(BaseEnvironment):
    """`--ek backend=local` or `docker` chooses the sandbox."""

    def __init__(self, *args: Any, backend: str = "auto", **kwargs: Any) -> None:
        backends.check_name(backend)
        self._backend = backend
        self._sandbox: Sandbox | None = None
        super().__init__(*args, **kwargs)

    @staticmethod
    def type() -> str:
        return "terminal-gym"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities(disable_internet=True, dynamic_network_policy=self._backend != "docker")

    def _validate_definition(self) -> None:
        given = self.task_env_config.model_dump(mode="json", exclude_none=True, exclude=_NOT_OURS)
        settings = validate(config.Environment, given, self.environment_name, "correct that key")
        machine = harbor.read_machine(self.environment_dir.resolve(), settings)
        modes = {policy.network_mode for policy in (self._network_policy, *self._phase_network_policies)}
        spec = replace(
            machine.spec,
            env={**machine.spec.env, **self._startup_env()},
            network=machine.spec.network and self._network_is_public,
            switches_network=len(modes) > 1,
        )
        self._machine, self._chosen = replace(machine, spec=spec), backends.choose(self._backend, spec)

    async def start(self, force_build: bool) -> None:
        """Images are cached by content, so `force_build` changes nothing."""
        self._sandbox = await asyncio.to_thread(backends.open_sandbox, self._chosen, self._machine.spec)
        await asyncio.to_thread(startup.prepare, self._sandbox)
        await asyncio.to_thread(startup.boot, self._sandbox, self._machine)

    async def stop(self, delete: bool) -> None:
        sandbox, self._sandbox = self._sandbox, None
        if sandbox:
            await asyncio.to_thread(sandbox.close)

    async def _apply_network_policy(self, network_policy: NetworkPolicy) -> None:
        await asyncio.to_thread(self._live.set_network, network_policy.network_mode == NetworkMode.PUBLIC)

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        # A sandbox has one stream of output, so stderr waits in a file and follows a boundary.
        boundary = secrets.token_hex(12)
        errors = f"/dev/shm/.{boundary}"
        run = f"cd -- {shlex.quote(cwd)} && " if cwd else ""
        script = f"{{ {run}bash -c {shlex.quote(command)}; }} 2>{errors}; status=$?\n"
        script += f"printf {boundary}; tail -c 200000 {errors}; rm -f {errors}; exit $status"
        who = self._resolve_user(user)
        result = await asyncio.to_thread(
            self._live.run,
            script,
            user=self._machine.user if who is None else str(who),
            env=self._merge_env(env),
            timeout=timeout_sec or _NO_TIMEOUT,
        )
        if result.timed_out:
            raise RuntimeError(f"Command timed out after {timeout_sec} seconds")
        stdout, _, stderr = result.output.partition(boundary)
        return ExecResult(stdout=stdout, stderr=stderr, return_code=result.exit_code)

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        await self._upload({target_path: files.load(Path(source_path).resolve())})

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        source = Path(source_dir)
        tree = {path: files.load(path) for path in files.walk(source)}
        tree |= dict.fromkeys(files.empty_folders(source), File(mode=0o755, folder=True))
        await self._upload({posixpath.join(target_dir, path.relative_to(source)): file for path, file in tree.items()})

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        file = (await asyncio.to_thread(self._live.fetch, self._absolute(source_path), _MAX_DOWNLOAD, True)).get("")
        if file is None or file.folder:
            raise FileNotFoundError(f"the sandbox has no file {source_path}")
        _extract({Path(target_path).name: file}, Path(target_path).parent)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        tree = await asyncio.to_thread(self._live.fetch, self._absolute(source_dir), _MAX_DOWNLOAD)
        if tree.pop("", None) is None:
            raise FileNotFoundError(f"the sandbox has no folder {source_dir}")
        await asyncio.to_thread(_extract, tree, Path(target_dir))

    @property
    def _live(self) -> Sandbox:
        if self._sandbox is None:
            raise SandboxError("the sandbox is not running")
        return self._sandbox

    def _absolute(self, path: str) -> str:
        return files.follow("/", posixpath.join(self._live.workdir, path))

    async def _upload(self, tree: Tree) -> None:
        if not await asyncio.to_thread(self._live.upload, {self._absolute(path): file for path, file in tree.items()}):
            raise SandboxError(f"could not copy files to {min(tree)} in the sandbox")


def _extract(tree: Tree, folder: Path) -> None:
    """Whatever would lead out of `folder` is left out."""

    def inside_only(member: tarfile.TarInfo, destination: str) -> tarfile.TarInfo | None:
        try:
            return tarfile.data_filter(member, destination)
        except tarfile.FilterError:
            return None

    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(fileobj=io.BytesIO(files.pack(tree))) as archive:
        archive.extractall(folder, filter=inside_only)
