"""Outbound network for a sandbox, through slirp4netns: its own ports, and no host loopback."""

from __future__ import annotations

import shutil
import socket
import tempfile

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox import lifeline
from terminal_gym.sandbox.local.namespace import Namespace

RESOLV_CONF = "nameserver 10.0.2.3\n"


def connect(namespace: Namespace) -> socket.socket:
    """Returns a socket; the network lasts until it closes."""
    ours, theirs = socket.socketpair()
    with theirs, tempfile.TemporaryFile() as log:
        argv = [shutil.which("slirp4netns") or "slirp4netns", "--configure", "--mtu=65520"]
        argv += ["--disable-host-loopback", "--enable-seccomp", "--ready-fd=1", "--exit-fd=0"]
        helper = namespace.attend([*argv, str(namespace.pid), "tap0"], stdin=theirs, stdout=theirs, stderr=log)
        theirs.close()
        ours.settimeout(30)
        if ours.recv(1):
            return lifeline.hold(ours)
        ours.close()
        helper.wait()
        log.seek(0)
        raise SandboxError(f"slirp4netns did not start: {log.read().decode(errors='replace').strip()}")
