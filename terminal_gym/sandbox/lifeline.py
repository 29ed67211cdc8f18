"""The socket whose closing ends a sandbox. The kernel closes it however its owner dies."""

from __future__ import annotations

import os
import socket
import weakref

_held: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def hold(line: socket.socket) -> socket.socket:
    """Keep `line` out of forked children, which would otherwise keep the sandbox alive."""
    _held.add(line)
    return line


def is_held(line: socket.socket) -> bool:
    """False after closing, and in a forked child: the sandbox is then not ours to end."""
    return line.fileno() >= 0


def _let_go() -> None:
    for line in _held:
        if is_held(line):
            os.close(line.detach())


os.register_at_fork(after_in_child=_let_go)
