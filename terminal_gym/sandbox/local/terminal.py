"""A pty of the sandbox's own, opened from the host."""

from __future__ import annotations

import fcntl
import os
import signal
import subprocess
import termios
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from terminal_gym.sandbox.base import COLUMNS, ROWS

_TIOCSPTLCK = 0x40045431
_TIOCGPTPEER = 0x5441


class LocalTerminal:
    def __init__(self, ptmx: str, start: Callable[[int], subprocess.Popen[bytes]]) -> None:
        self._master = open(os.open(ptmx, os.O_RDWR | os.O_NOCTTY), "r+b", buffering=0)  # noqa: SIM115
        fcntl.ioctl(self._master, _TIOCSPTLCK, bytes(4))
        slave = fcntl.ioctl(self._master, _TIOCGPTPEER, os.O_RDWR | os.O_NOCTTY | os.O_CLOEXEC)
        try:
            os.fchmod(slave, 0o666)  # so that any user in the sandbox can reopen it as /dev/stderr
            self.resize(ROWS, COLUMNS)
            self._process = start(slave)
        finally:
            os.close(slave)

    def fileno(self) -> int:
        return self._master.fileno()

    def resize(self, rows: int, columns: int) -> None:
        termios.tcsetwinsize(self._master, (rows, columns))

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def exit_code(self) -> int:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0.5)
        return finish(self._process)

    def close(self) -> None:
        self._master.close()


def finish(nsenter: subprocess.Popen[bytes]) -> int:
    """Kill the command's process group if it still runs, and return its exit code as a shell would."""
    if nsenter.poll() is None:
        with suppress(OSError):
            for child in Path(f"/proc/{nsenter.pid}/task/{nsenter.pid}/children").read_text().split():
                os.killpg(int(child), signal.SIGKILL)
        nsenter.send_signal(signal.SIGCONT)
        with suppress(subprocess.TimeoutExpired):
            nsenter.wait(1)
        nsenter.kill()
    code = nsenter.wait()
    return code if code >= 0 else 128 - code
