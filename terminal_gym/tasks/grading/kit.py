"""A verifier's kit: what its script downloads, kept from one rehearsal in a sandbox that no agent has touched."""

from __future__ import annotations

import hashlib
import logging
import time
from contextlib import suppress
from pathlib import Path

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox import backends, cache, files
from terminal_gym.sandbox.base import KIT, Blocked, Sandbox, Spec, View
from terminal_gym.tasks.base import Opener
from terminal_gym.tasks.folders import startup
from terminal_gym.tasks.folders.definition import SOLUTION, Solution
from terminal_gym.tasks.grading import uv
from terminal_gym.tasks.grading.evidence import Evidence
from terminal_gym.tasks.grading.script import Script

_log = logging.getLogger(__name__)

_FORMAT = 2  # raise it whenever installers.bash keeps things in another way
_RETRY_SECONDS = 120

# What uv built from the sandbox's own files is the work under test, and must be built anew each time.
# uv leaves compiling to the first import, which every episode would then pay for.
_FINISH = f"""
cd {KIT}/kit || exit 0
for built in uv/{{sdists,wheels}}-v*/{{path,editable}}; do [[ -e $built ]] && rm -rf "$built" uv/environments-v*; done
python=$(compgen -G 'python/*/bin/python3' || type -P python3)
[[ -d uv && $python ]] &&
    timeout 120 "${{python%%$'\\n'*}}" -m compileall -qq -j0 --invalidation-mode unchecked-hash uv/archive-*
chmod -R a+rwX .
"""


class Kit:
    """`spec` is that of the sandbox in which the script runs."""

    def __init__(self, script: Script, spec: Spec) -> None:
        assert spec.image
        self._script, self._spec = script, spec
        grading = script.grading
        inputs = (_FORMAT, grading.tests.digest, grading.user, spec.workdir, sorted({**spec.env, **grading.env}))
        self.path = cache.bundle(spec.image.key, hashlib.sha256(ascii(inputs).encode()).hexdigest()[:16])

    def bundles(self) -> list[Path]:
        """Those that can be had. Without the kit itself, the script downloads for itself."""
        found = [self.path] if self.path.exists() else []
        with suppress(SandboxError):
            found += [uv.bundle(self._script.uv_version)] if self._script.uv_version else []
        return found

    def prepare(self, backend: str, opener: Opener, solution: Solution | None) -> None:
        """A rehearsal is like a build: it has the network, whatever episodes have. One that fails is not kept."""
        spec, failed = self._spec.alone(network=True), self.path.with_suffix(".failed")
        if not self._script.installs or self.path.exists() or backends.problem(backend, spec):
            return
        with cache.exclusive(self.path.with_suffix(".lock")):
            if self.path.exists() or (failed.exists() and time.time() < failed.stat().st_mtime + _RETRY_SECONDS):
                return
            _log.info("preparing the verifier's tools for %s", spec.image and spec.image.name)
            tools = [uv.bundle(self._script.uv_version)] if self._script.uv_version else []
            with opener(spec) as sandbox, suppress(Blocked):
                startup.prepare(sandbox)
                # A script that stops early while the work is missing reaches its installers only once that is done.
                if not self._rehearse(sandbox, tools, last=not (solution and solution.entry)) and solution:
                    _solve(sandbox, solution)
                    self._rehearse(sandbox, tools, last=True)
            if not self.path.exists():
                failed.touch()

    def _rehearse(self, sandbox: Sandbox, tools: list[Path], last: bool) -> bool:
        """False if no installer was reached, and this is not the `last` try."""
        grading = self._script.grading
        with sandbox.grading_view(grading.user, tools) as view:
            result = self._script.run(view, "rehearse", 2 * grading.seconds + 30)
            evidence = Evidence.gather(view, result)
            if not evidence.failed_installs or (evidence.ran and not evidence.offline):
                if not (last or evidence.ran or view.read(f"{KIT}/kit/rehearsed")):
                    return False
                self._keep(view)
        return True

    def _keep(self, view: View) -> None:
        view.run(_FINISH, user=self._script.grading.user, timeout=600)
        partial = self.path.with_suffix(".new")
        with view.archive(f"{KIT}/kit") as chunks, partial.open("wb") as file:
            file.writelines(chunks)
            file.write(bytes(1024 * (not file.tell())))  # an empty archive
        partial.rename(self.path)


def _solve(sandbox: Sandbox, solution: Solution) -> None:
    sandbox.upload(files.as_tree(solution.files.tree(solution.entry), SOLUTION))
    sandbox.run(f"{SOLUTION}/{solution.entry}", user=None, timeout=solution.seconds)
