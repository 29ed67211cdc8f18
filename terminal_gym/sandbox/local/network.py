"""Outbound network for a sandbox, through slirp4netns: its own ports, and no host loopback."""

from __future__ import annotations

import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox import lifeline
from terminal_gym.sandbox.local.namespace import Namespace

RESOLV_CONF = "nameserver 10.0.2.3\n"


@contextmanager
def connected(namespace: Namespace) -> Iterator[None]:
    """The sandbox has a network device for as long as the helper lives, and that ends when our socket closes."""
    ours, theirs = socket.socketpair()
    with lifeline.hold(ours), tempfile.TemporaryFile() as log:
        argv = [shutil.which("slirp4netns") or "slirp4netns", "--configure", "--mtu=65520"]
        argv += ["--disable-host-loopback", "--enable-seccomp", "--ready-fd=1", "--exit-fd=0"]
        with theirs:
            helper = namespace.attend([*argv, str(namespace.pid), "tap0"], stdin=theirs, stdout=theirs, stderr=log)
        try:
            ours.settimeout(30)
            if not ours.recv(1):
                log.seek(0)
                raise SandboxError(f"slirp4netns did not start: {log.read().decode(errors='replace').strip()}")
            yield
        finally:
            if lifeline.is_held(ours):
                helper.kill()
                helper.wait()
