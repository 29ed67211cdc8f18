"""A verifier's view of a container, from a second container that shares its processes and network.

The verifier starts in the second one and chroots into the first, through /proc. `REPORTS` is a link back
into the second, through /proc again, which the kernel follows only for those who may trace its owner.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import docker

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox.base import KIT, REPORTS, TESTS, VERIFIER_CAPABILITY, Blocked, Result, View
from terminal_gym.sandbox.docker import engine
from terminal_gym.sandbox.docker.container import Container
from terminal_gym.sandbox.files import Tree

# Only root has capabilities in a container, so any other verifier is set apart by a group that no task has.
_GROUP = 65532
_PATIENCE = 60
_KILLED_AT_START = ("OCI runtime", "killed", "EOF", "reset by peer", "broken pipe")


@contextmanager
def view(
    api: docker.APIClient,
    sandbox: Container,
    image: str,
    confinement: Mapping[str, Any],
    user: str | None,
    bundles: Sequence[Path],
) -> Iterator[View]:
    with ExitStack() as cleanup:
        if confinement["runtime"]:  # it may give each container a kernel of its own, as gVisor does
            result: View = sandbox
            _prepare(sandbox, "", f"mkdir -m 777 {REPORTS}", cleanup)
            if sandbox.download(REPORTS):
                raise Blocked(f"{REPORTS} could not be emptied")
        else:
            beside = _start_beside(api, sandbox, image, confinement, cleanup)
            cleanup.enter_context(_blaming_the_agent(sandbox, beside))
            result = _BesideView(sandbox, beside, user, cleanup)
        for bundle in bundles:
            with bundle.open("rb") as archive:
                if not sandbox.unpack(archive, KIT):
                    raise Blocked(f"the verifier's tools could not be copied to {KIT}")
        yield result


class _BesideView(View):
    def __init__(self, sandbox: Container, beside: Container, user: str | None, cleanup: ExitStack) -> None:
        super().__init__(sandbox.spec, sandbox.config)
        self._sandbox, self._beside = sandbox, beside
        self._root = _root_of_new_process(sandbox, "root", cleanup)
        asked = 'printf "%s\\n" "$EUID" "$(id -G)" "$HOME"'
        uid, groups, self._home = beside.require(asked, "find the verifier's user", user=user).splitlines()[-3:]
        self._become = [] if uid == "0" else [f"--userspec={uid}:{_GROUP}", f"--groups={groups.replace(' ', ',')}"]
        private = _root_of_new_process(beside, "root" if uid == "0" else f"{uid}:{_GROUP}", cleanup)
        link = f"rm -rf {REPORTS}; mkdir -p -m 777 {REPORTS} && ln -sT {private}{REPORTS} {self._root}{REPORTS}"
        _prepare(beside, self._root, link, cleanup)

    def run(
        self, script: str, *, user: str | None = "root", env: Mapping[str, str] | None = None, timeout: float = 60
    ) -> Result:
        """Always as the verifier's user."""
        argv = ["chroot", *self._become, self._root, "/usr/bin/env"]
        variables = {"HOME": self._home, **self.env, **(env or {})}
        argv += ["--", *(f"{name}={value}" for name, value in variables.items())]
        path = {"PATH": f"/usr/sbin:/usr/bin:/sbin:/bin:{self.env['PATH']}"}
        return self._beside.run_program([*argv, "bash", "-c", self._in_workdir(script)], "root", path, timeout)

    def upload(self, tree: Tree) -> bool:
        return self._sandbox.upload(tree)

    def archive(self, path: str) -> AbstractContextManager[Iterator[bytes]]:
        return (self._beside if f"{path}/".startswith(f"{REPORTS}/") else self._sandbox).archive(path)

    def require_alive(self) -> None:
        self._sandbox.require_alive()


def _start_beside(
    api: docker.APIClient, sandbox: Container, image: str, confinement: Mapping[str, Any], cleanup: ExitStack
) -> Container:
    """It ends with the sandbox at the latest, as its process lives among the sandbox's."""
    shared = dict.fromkeys(("pid_mode", "network_mode", "ipc_mode"), f"container:{sandbox.id}")
    options = {**confinement, **shared, "cap_add": [*confinement["cap_add"], VERIFIER_CAPABILITY.upper()]}
    with engine.translated("start the verifier's container"):
        beside = Container(api, Container.create(api, image, ["cat"], options), sandbox.spec, sandbox.config)
        cleanup.callback(beside.discard)
        with _blaming_the_agent(sandbox, beside, starting=True):
            api.start(beside.id)
    return beside


@contextmanager
def _blaming_the_agent(sandbox: Container, beside: Container, starting: bool = False) -> Iterator[None]:
    """The agent's processes can kill those of the second container, and that must be no way out of a bad score."""
    try:
        yield
    except (SandboxError, OSError) as error:
        plausible = not starting or any(sign in str(error) for sign in _KILLED_AT_START)
        if plausible and sandbox.is_alive() and not _stays_alive(beside):
            raise Blocked("the verifier's processes were killed", transient=starting) from error
        raise


def _stays_alive(container: Container) -> bool:
    time.sleep(0.2)  # the engine learns of a death a little late
    return container.is_alive()


def _root_of_new_process(container: Container, user: str, cleanup: ExitStack) -> str:
    with suppress(TimeoutError, ValueError):
        process = cleanup.enter_context(closing(container.start(["bash", "-c", "read; echo $$; read"], user, {})))
        process.send("\n")
        return f"/proc/{int(process.receive(time.monotonic() + _PATIENCE))}/root"
    container.require_alive()
    raise Blocked("bash does not start in the sandbox")


def _prepare(container: Container, root: str, make_reports: str, cleanup: ExitStack) -> None:
    """`root` is the sandbox's root folder, as `container` sees it."""
    tests, reports, kit = root + TESTS, root + REPORTS, root + KIT
    # Moved aside first: a folder that some process keeps writing to cannot be removed.
    script = f"mv -T {reports} {reports}.old 2>/dev/null; rm -rf {reports}.old {reports} {kit}; "
    script += f"mkdir -p {root}/logs && mkdir -m 777 {kit} && {{ {make_reports}; }}"
    if not (result := container.run(script, timeout=_PATIENCE)).ok:
        raise Blocked(f"the verifier's folders could not be made: {result.output[-500:]}")

    def tidy() -> None:
        with suppress(SandboxError):
            container.run(f"rm -rf {tests} {reports} {kit}; mkdir -m 777 {reports}")

    cleanup.callback(tidy)
