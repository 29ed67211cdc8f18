"""The bubblewrap sandbox."""

from __future__ import annotations

import os
import posixpath
import select
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox import files
from terminal_gym.sandbox.base import (
    CAPABILITIES,
    MAX_OUTPUT,
    ImageConfig,
    Result,
    Sandbox,
    Spec,
    Terminal,
    home,
)
from terminal_gym.sandbox.files import Tree
from terminal_gym.sandbox.local import identity, mounts, network
from terminal_gym.sandbox.local.limits import Limiter
from terminal_gym.sandbox.local.namespace import Namespace, reachable
from terminal_gym.sandbox.local.processes import LocalProcesses
from terminal_gym.sandbox.local.terminal import LocalTerminal, finish
from terminal_gym.sandbox.recipe import Recipe

_DROP_PRIVILEGES = [
    *("setpriv", "--no-new-privs", "--inh-caps=-all"),
    "--bounding-set=-all," + ",".join(f"+{name}" for name in CAPABILITIES),
]


class LocalSandbox(Sandbox):
    def __init__(self, spec: Spec) -> None:
        self._limiter = Limiter(spec.limits)
        self._accounts: dict[str, tuple[int, int, str]] = {"root": (0, 0, "/root")}
        with ExitStack() as cleanup:
            config = self._start_image(spec.image) if spec.image else self._start_plain(spec)
            cleanup.callback(self._namespace.close)
            self._limiter.create()
            if spec.network:
                cleanup.enter_context(network.connect(self._namespace))
            self._cleanup = cleanup.pop_all()
        super().__init__(spec, config)
        self.processes = LocalProcesses(self._namespace.pid)

    def _start_plain(self, spec: Spec) -> ImageConfig:
        self._root = ""
        texts = mounts.ETC | ({"/etc/resolv.conf": network.RESOLV_CONF} if spec.network else {})
        folders = mounts.writable_folders(spec.limits)
        self._namespace = Namespace(folders, texts=texts, groups=self._limiter.groups)
        return ImageConfig()

    def _start_image(self, recipe: Recipe) -> ImageConfig:
        from terminal_gym.sandbox.local import images

        self._root = root = mounts.IMAGE_ROOT
        rootfs, config = images.ensure(recipe)
        (home() / "scratch").mkdir(exist_ok=True, mode=0o700)
        scratch = images.new_folder(Path(tempfile.mkdtemp(dir=home() / "scratch")))
        layers = [f"{reachable(scratch)}/{images.new_folder(scratch / name).name}" for name in ("upper", "work")]
        self._namespace = Namespace(
            ["--overlay-src", reachable(rootfs), "--overlay", *layers, root, *mounts.devices(root)],
            texts={f"{root}/etc/hosts": mounts.HOSTS, f"{root}/etc/resolv.conf": network.RESOLV_CONF},
            needs=[rootfs, scratch],
            groups=self._limiter.groups,
            scratch=scratch,
        )
        return config

    def spawn(self, argv: Sequence[str], *, user: str | None, env: Mapping[str, str]) -> Terminal:
        def start(tty: int) -> subprocess.Popen[bytes]:
            return self._start(argv, user, env, ["setsid", "--ctty"], stdin=tty, stdout=tty, stderr=tty)

        self.require_alive()
        try:
            return LocalTerminal(f"/proc/{self._namespace.pid}/root{self._root}/dev/pts/ptmx", start)
        except OSError as error:
            raise SandboxError(f"could not open a pty in the sandbox: {error}") from error

    def run(
        self,
        script: str,
        *,
        user: str | None = "root",
        env: Mapping[str, str] | None = None,
        timeout: float = 60,
    ) -> Result:
        argv = ["bash", "-c", self._in_workdir(script)]
        process = self._start(argv, user, env or {}, ["setsid"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        try:
            output = _collect(process, timeout)
            timed_out = process.poll() is None
        finally:
            exit_code = finish(process)
        self.require_alive()
        return Result(exit_code, output.decode(errors="replace"), timed_out)

    def upload(self, tree: Tree) -> bool:
        argv = ["tar", "--extract", "--preserve-permissions", f"--directory={self._root}/"]
        tar = self._namespace.enter(argv, hidden=True, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
        tar.communicate(files.pack(tree))
        self.require_alive()
        return tar.returncode == 0

    @contextmanager
    def _archive(self, path: str) -> Iterator[Iterator[bytes]]:
        parent, name = posixpath.split(self._root + path)
        argv = ["tar", "--create", "--no-unquote", f"--directory={parent}", "--", name]
        with self._namespace.enter(argv, hidden=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tar:
            try:
                yield _chunks(tar)
            finally:
                tar.kill()
        self.require_alive()

    def require_alive(self) -> None:
        self._namespace.require_alive()

    def close(self) -> None:
        self._cleanup.close()

    def _start(
        self, argv: Sequence[str], user: str | None, env: Mapping[str, str], session: list[str], **popen: Any
    ) -> subprocess.Popen[bytes]:
        """The host's tools confine the process step by step. Only then does anything of the image run."""
        uid, gid, user_home = self._account(user or self.config.user)
        chain = [*session, "env", "--default-signal", *self._limiter.rlimits(), *_DROP_PRIVILEGES]
        if self._root or uid or gid:
            become = [f"--setuid={uid}", f"--setgid={gid}"] if uid or gid else []
            chain += ["unshare", f"--root={self._root}/", *become]
        variables = {"HOME": user_home, **self.env, **env}
        chain += ["/usr/bin/env", "-i", "--", *(f"{name}={value}" for name, value in variables.items())]
        return self._namespace.enter([*chain, *argv], before=self._limiter.join(), **popen)

    def _account(self, user: str) -> tuple[int, int, str]:
        """The uid, gid and home for Docker's `name[:group]`, where either may be a number."""
        if user not in self._accounts:
            name, _, group = user.partition(":")
            entry = self._look_up("/etc/passwd", name, [name, "", name, "0", "", "/"])
            gid = self._look_up("/etc/group", group, [group, "", group])[2] if group else entry[3]
            if not (entry[2].isdigit() and gid.isdigit()):
                raise SandboxError(f"the image has no user {user!r}; add it in the Dockerfile")
            if (int(entry[2]) or int(gid)) and not identity.current().others:
                raise SandboxError(
                    f"running as {user!r} needs a range of user IDs: install uidmap and add this "
                    "user to /etc/subuid and /etc/subgid, or use backend='docker'"
                )
            self._accounts[user] = (int(entry[2]), int(gid), entry[5])
        return self._accounts[user]

    def _look_up(self, table: str, key: str, default: list[str]) -> list[str]:
        rows = (line.split(":") for line in (self.read(table) or b"").decode(errors="replace").splitlines())
        return next((row for row in rows if len(row) >= len(default) and key in (row[0], row[2])), default)


def _collect(process: subprocess.Popen[bytes], timeout: float) -> bytes:
    """Read until the process ends. A service that it started may hold the pipe open for longer."""
    output, deadline = bytearray(), time.monotonic() + timeout
    pipe: IO[bytes] = process.stdout  # type: ignore[assignment]
    with pipe, open(os.pidfd_open(process.pid), "rb", buffering=0) as ended:
        events = select.poll()
        events.register(pipe, select.POLLIN)
        events.register(ended, select.POLLIN)
        while (left := deadline - time.monotonic()) > 0:
            ready = dict(events.poll(min(left, 3600) * 1000))
            if pipe.fileno() in ready:
                output += (chunk := os.read(pipe.fileno(), MAX_OUTPUT))
                del output[:-MAX_OUTPUT]
                if not chunk:
                    events.unregister(pipe)
            if ended.fileno() in ready:
                break
    return bytes(output)


def _chunks(tar: subprocess.Popen[bytes]) -> Iterator[bytes]:
    """GNU tar exits 1 if a file changed meanwhile, and 2 if the path is absent. All else is a fault."""
    stdout: IO[bytes] = tar.stdout  # type: ignore[assignment]
    yield from iter(partial(os.read, stdout.fileno(), 1 << 16), b"")
    if tar.wait() not in (0, 1, 2):
        raise SandboxError(f"could not read files from the sandbox: tar ended with {tar.returncode}")
