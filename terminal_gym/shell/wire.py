"""Bytes to and from a terminal, without ever blocking on a program that does not read."""

from __future__ import annotations

import os
import select

import pexpect
from pexpect.fdpexpect import fdspawn

from terminal_gym.sandbox.base import Terminal

_CHUNK = 1 << 16


class Wire:
    def __init__(self, terminal: Terminal) -> None:
        self._fd = terminal.fileno()
        os.set_blocking(self._fd, False)
        self._pty: fdspawn[bytes] = fdspawn(self._fd, use_poll=True)
        self._events = select.poll()
        self._unsent = memoryview(b"")

    @property
    def sending(self) -> bool:
        return bool(self._unsent)

    def send(self, data: bytes) -> None:
        self._unsent = memoryview(bytes(self._unsent) + data)
        self._flush()

    def drop_unsent(self) -> None:
        self._unsent = memoryview(b"")

    def receive(self, timeout: float) -> bytes:
        """What arrives within the time, maybe nothing. Raises `EOFError` once the terminal is closed."""
        if self._unsent:
            self._events.register(self._fd, select.POLLIN | select.POLLOUT)
            self._events.poll(timeout * 1000)
            self._flush()
            timeout = 0
        try:
            data: bytes = self._pty.read_nonblocking(_CHUNK, timeout)
        except (pexpect.TIMEOUT, BlockingIOError):
            return b""
        except (pexpect.EOF, ConnectionError):
            raise EOFError from None
        return data

    def _flush(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._fd, self._unsent[:_CHUNK]) :]
        except BlockingIOError:
            pass
        except OSError:  # closed, as the next read will find
            self.drop_unsent()
