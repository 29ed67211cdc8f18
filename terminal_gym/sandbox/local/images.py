"""Images and bundles for the local backend, kept as unpacked folders that the sandbox's users own."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import IO

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox import cache
from terminal_gym.sandbox.base import ImageConfig
from terminal_gym.sandbox.docker import engine
from terminal_gym.sandbox.docker import images as docker_images
from terminal_gym.sandbox.local import buildah, identity
from terminal_gym.sandbox.local.mounts import IMAGE_ROOT
from terminal_gym.sandbox.local.namespace import Namespace, reachable
from terminal_gym.sandbox.recipe import Recipe
from terminal_gym.sandbox.site import Site


def ensure(recipe: Recipe) -> tuple[Path, ImageConfig]:
    """The image's root folder and its settings."""
    folder = cache.folder("images") / f"{recipe.key}.{_owners()}"
    settings = folder / "config.json"
    if not settings.exists():
        tool = builder(recipe)
        if tool is None:
            raise SandboxError(
                "nothing can build this task's image: start Docker, or run `sudo apt-get install buildah runc`"
            )
        maker = docker_images if tool == "docker" else buildah
        maker.ensure(recipe)
        with cache.exclusive(folder.with_name(f"{folder.name}.lock")):
            if not settings.exists():
                folder.mkdir(exist_ok=True)
                with tempfile.TemporaryFile(dir=folder) as archive:
                    (folder / "config.new").write_text(json.dumps(maker.export(recipe, archive)))
                    archive.seek(0)
                    _unpack(archive, new_folder(folder / "rootfs"))
                (folder / "config.new").rename(settings)
    return folder / "rootfs", ImageConfig.from_oci(json.loads(settings.read_text()))


def builder(recipe: Recipe | None = None) -> str | None:
    """Docker if it runs, unless only buildah can have the stand-in base images, or can read the Dockerfile."""
    if engine.problem() is not None:
        return "buildah" if buildah.is_installed() else None
    has_bases = all(docker_images.exists(image) for _, image in Site.current().bases)
    suits = has_bases and (recipe is None or docker_images.can_build(recipe))
    return "docker" if suits or not buildah.is_installed() else "buildah"


def bundles() -> Path:
    """The folder of unpacked bundles."""
    return new_folder(cache.folder("bundles") / _owners())


def unpack_bundle(bundle: Path) -> str:
    """Returns its name in `bundles()`."""
    folder = bundles() / bundle.name.removesuffix(".tar")
    if not folder.exists():
        with cache.exclusive(bundle.with_suffix(".unpack.lock")):
            if not folder.exists():
                partial = new_folder(folder.with_name(f"{folder.name}.partial"))
                with bundle.open("rb") as archive:
                    _unpack(archive, partial)
                partial.rename(folder)
    return folder.name


def new_folder(path: Path) -> Path:
    """Make a folder that the sandbox's root owns."""
    path.mkdir(exist_ok=True)
    path.chmod(0o755)
    os.chown(path, identity.current().uid, identity.current().gid)
    return path


def empty(folder: Path) -> None:
    """Remove what is in an unpacked folder, whichever of the sandbox's users owns it."""
    _inside(folder, "find . -mindepth 1 -delete", "empty")


def _owners() -> str:
    who = identity.current()
    return f"{who.uid}-{who.others[0] if who.others else 'only'}"


def _unpack(archive: IO[bytes], folder: Path) -> None:
    """Unpack inside a sandbox: owners are shifted on the way, and no path can lead out."""
    owners = "--numeric-owner" if identity.current().others else "--no-same-owner"
    script = f"""
        find . -mindepth 1 -delete &&
        tar --extract --preserve-permissions {owners} --anchored --exclude='dev/*' --exclude='./dev/*' &&
        rm -f etc/hosts etc/resolv.conf
    """
    _inside(folder, script, "unpack into", archive)


def _inside(folder: Path, script: str, purpose: str, stdin: IO[bytes] | int = subprocess.DEVNULL) -> None:
    namespace = Namespace(["--bind", reachable(folder), IMAGE_ROOT], needs=[folder])
    try:
        shell = namespace.enter(["sh", "-c", f"cd {IMAGE_ROOT} && {script}"], stdin=stdin, stderr=subprocess.PIPE)
        errors = shell.communicate()[1].decode(errors="replace")
    finally:
        namespace.close()
    if shell.returncode:
        raise SandboxError(f"could not {purpose} {folder}: {errors[-1000:]}")
