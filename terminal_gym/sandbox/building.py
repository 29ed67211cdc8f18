"""One build of an image: its lock, its log and its progress."""

from __future__ import annotations

import logging
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox import cache
from terminal_gym.sandbox.recipe import Recipe

_log = logging.getLogger(__name__)
_STEP = re.compile(r"^(?:\[\d+/\d+\] )?(?:Step |STEP |#\d+ \[)[^\n]*", re.MULTILINE)
_TAIL_LINES = 25

# What the log or the Dockerfile shows, and the advice. The first match counts.
_ADVICE = (
    (r"\\r'|\^M|\r: ", "A script has Windows line ends (CRLF); save it with LF."),
    (r"Permission denied", "If that is a script without its run bit, `chmod +x` it."),
    (
        r"certificate verif|CERTIFICATE_VERIFY",
        "Behind a proxy, set TERMINAL_GYM_CA_BUNDLE to the certificates that this machine trusts.",
    ),
    (
        r"pull access denied|no such host|pinging container registry|did not resolve|dial tcp|failed to resolve",
        "If no registry can be reached, set TERMINAL_GYM_BASE_IMAGE to an image that this machine has.",
    ),
)


class Build:
    def __init__(self, recipe: Recipe, log: Path) -> None:
        self.recipe, self._log = recipe, log
        self._deadline = time.monotonic() + recipe.timeout
        log.write_bytes(b"")

    def write(self, text: str) -> None:
        with self._log.open("a", encoding="utf-8", errors="replace") as log:
            log.write(text)
        for step in _STEP.findall(text):
            _log.debug("building %s: %.100s", self.recipe.name, step)

    def require_time(self) -> None:
        if time.monotonic() >= self._deadline:
            raise self.failure(f"It took more than {self.recipe.timeout:g} s; raise environment.build_timeout_sec.")

    def run(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        """Run a builder, with its output going to the log."""
        with subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=env, process_group=0
        ) as builder:

            def stop() -> None:
                with suppress(ProcessLookupError):
                    os.killpg(builder.pid, signal.SIGTERM)

            timer = threading.Timer(min(self._deadline - time.monotonic(), threading.TIMEOUT_MAX), stop)
            timer.daemon = True
            timer.start()
            try:
                for line in builder.stdout or ():
                    self.write(line.decode(errors="replace"))
            except BaseException:
                stop()
                raise
            finally:
                timer.cancel()
        if builder.returncode:
            self.require_time()
            raise self.failure()

    def failure(self, advice: str = "") -> SandboxError:
        text = self._log.read_bytes()[-1 << 14 :].decode(errors="replace")
        tail = "\n".join(line[:300] for line in text.strip().split("\n")[-_TAIL_LINES:])
        usual = "Heredocs need Docker 23 or buildah 1.33." if self.recipe.has_heredocs else "Mend the Dockerfile."
        advice = advice or next((words for sign, words in _ADVICE if re.search(sign, tail)), usual)
        return SandboxError(
            f"could not build the image of {self.recipe.name}:\n{tail}\n{advice} The whole log is {self._log}"
        )


def once(recipe: Recipe, builder: str, is_built: Callable[[], bool], make: Callable[[Build], None]) -> None:
    """Build unless it is built. Those who ask meanwhile wait, and share the outcome, be it a failure."""
    if is_built():
        return
    lock = cache.folder("images") / f"{recipe.key}.{builder}.lock"
    failed = lock.with_suffix(".failed")
    earlier = _stamp(failed)
    with cache.exclusive(lock):
        if is_built():
            return
        if _stamp(failed) not in (earlier, None):
            raise SandboxError(failed.read_text(encoding="utf-8"))
        failed.unlink(missing_ok=True)
        _log.info("building the image of %s (%s)", recipe.name, builder)
        try:
            make(Build(recipe, lock.with_suffix(".log")))
        except SandboxError as error:
            failed.write_text(str(error), encoding="utf-8", errors="replace")
            raise


def _stamp(path: Path) -> int | None:
    with suppress(FileNotFoundError):
        return path.stat().st_mtime_ns
    return None
