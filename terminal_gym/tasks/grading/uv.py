"""uv, from PyPI, for verifiers that would fetch it with its web installer."""

from __future__ import annotations

import logging
import os
import platform
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox import cache, files
from terminal_gym.sandbox.files import File
from terminal_gym.sandbox.site import Site

_log = logging.getLogger(__name__)
_MACHINE = {"arm64": "aarch64", "amd64": "x86_64"}.get(platform.machine().lower(), platform.machine())


def key(version: str) -> str:
    return f"uv-{version}"


def bundle(version: str) -> Path:
    """The folder `uv`, with the static build that runs in any image. The latest stands in for a missing release."""
    path = cache.bundle(key(version), _MACHINE)
    if not path.exists():
        with cache.exclusive(path.with_suffix(".lock")), tempfile.TemporaryDirectory() as folder:
            if not path.exists():
                _log.info("fetching uv %s from PyPI", version)
                wanted = ["uv"] if version == "latest" else [f"uv=={version}", "uv"]
                with zipfile.ZipFile(_download(wanted, Path(folder))) as wheel:
                    programs = [name for name in wheel.namelist() if ".data/scripts/" in name]
                    tree = {f"uv/{Path(name).name}": File(wheel.read(name), 0o755) for name in programs}
                path.with_suffix(".new").write_bytes(files.pack({"uv": File(mode=0o755, folder=True), **tree}))
                path.with_suffix(".new").rename(path)
    return path


def _download(requirements: list[str], folder: Path) -> Path:
    site, env = Site.current(), dict(os.environ)
    env |= {"PIP_INDEX_URL": site.pypi} if site.pypi else {}
    env |= {"PIP_CERT": os.path.expanduser(env["TERMINAL_GYM_CA_BUNDLE"])} if site.ca_bundle else {}
    argv = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-input", "--only-binary=:all:"]
    argv += ["--retries=2", f"--platform=musllinux_1_1_{_MACHINE}", f"--dest={folder}"]
    for requirement in requirements:
        done = subprocess.run([*argv, requirement], env=env, capture_output=True, text=True, cwd=folder, check=False)
        if not done.returncode:
            return next(folder.glob("uv-*.whl"))
    said = done.stderr.strip().rpartition("\n")[2]
    raise SandboxError(f"could not fetch uv from PyPI: {said}. In a closed cluster, set TERMINAL_GYM_PYPI_MIRROR")
