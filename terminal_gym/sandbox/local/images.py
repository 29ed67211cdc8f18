"""Images for the local backend: built by Docker or buildah, and kept as unpacked folders."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import IO, Any

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox.base import ImageConfig, home
from terminal_gym.sandbox.docker import engine
from terminal_gym.sandbox.local import identity
from terminal_gym.sandbox.local.mounts import IMAGE_ROOT
from terminal_gym.sandbox.local.namespace import Namespace, reachable
from terminal_gym.sandbox.recipe import Recipe, base_image, exclusive


def ensure(recipe: Recipe) -> tuple[Path, ImageConfig]:
    """The image's root folder, owned by the sandbox's users, and its settings."""
    who = identity.current()
    owners = f"{who.uid}-{who.others[0] if who.others else 'only'}"
    folder = home() / "images" / f"{recipe.tag.partition(':')[2]}-{owners}"
    settings = folder / "config.json"
    if not settings.exists():
        with exclusive(folder.with_suffix(".lock")):
            if not settings.exists():
                _build(recipe, folder)
    return folder / "rootfs", ImageConfig.from_oci(json.loads(settings.read_text()))


def builder() -> str | None:
    """Docker if it runs, unless only buildah can have the stand-in base image."""
    buildah = "buildah" if shutil.which("buildah") else None
    if engine.problem() is not None:
        return buildah
    base = base_image()
    return buildah if buildah and base and not engine.has_image(base) else "docker"


def new_folder(path: Path) -> Path:
    """Make a folder that the sandbox's root owns."""
    path.mkdir(exist_ok=True)
    path.chmod(0o755)
    os.chown(path, identity.current().uid, identity.current().gid)
    return path


def _build(recipe: Recipe, folder: Path) -> None:
    tool = builder()
    if tool is None:
        raise SandboxError(
            "nothing can build this task's image: start Docker, or run `sudo apt-get install buildah runc`"
        )
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as archive:
        config = engine.export(recipe, archive) if tool == "docker" else _buildah_export(recipe, archive)
        archive.seek(0)
        _unpack(archive, new_folder(folder / "rootfs"))
    (folder / "config.new").write_text(json.dumps(config))
    (folder / "config.new").rename(folder / "config.json")


def _buildah_export(recipe: Recipe, archive: IO[bytes]) -> dict[str, Any]:
    def run(*argv: str, into: IO[bytes] | int = subprocess.PIPE) -> bytes:
        try:
            return subprocess.run(
                argv, stdin=subprocess.DEVNULL, stdout=into, stderr=subprocess.PIPE, timeout=recipe.timeout, check=True
            ).stdout
        except subprocess.CalledProcessError as error:
            raise recipe.failure(((error.stdout or b"") + error.stderr).decode(errors="replace")) from None
        except subprocess.TimeoutExpired:
            raise recipe.failure(f"It took more than {recipe.timeout:g} s (build_timeout_sec).") from None

    with tempfile.TemporaryDirectory() as empty:
        dockerfile = Path(empty, "Dockerfile")
        dockerfile.write_text(recipe.dockerfile)
        runtime = ["--runtime=runc"] if shutil.which("runc") else []  # crun refuses hybrid cgroups
        options = [
            "--isolation=rootless" if os.geteuid() else "--isolation=oci",
            "--network=host",
            "--layers",
        ]
        options += ["--format=docker", "--force-rm", f"--file={dockerfile}", f"--tag={recipe.tag}"]
        run("buildah", "build", *runtime, *options, str(recipe.context or empty))
    container = run("buildah", "from", "--pull-never", recipe.tag).decode().strip()
    try:
        pack = 'root=$(buildah mount "$0") && tar --create --numeric-owner --directory "$root" .'
        run(*(["buildah", "unshare"] if os.geteuid() else []), "sh", "-c", pack, container, into=archive)
    finally:
        run("buildah", "rm", container)
    config: dict[str, Any] = json.loads(run("buildah", "inspect", "--type=image", recipe.tag))["Docker"]["config"]
    return config


def _unpack(archive: IO[bytes], rootfs: Path) -> None:
    """Unpack inside a sandbox: owners are shifted on the way, and no path can lead out."""
    owners = "--numeric-owner" if identity.current().others else "--no-same-owner"
    script = f"""
        cd {IMAGE_ROOT} && find . -mindepth 1 -delete &&
        tar --extract --preserve-permissions {owners} --anchored --exclude='dev/*' --exclude='./dev/*' &&
        rm -f etc/hosts etc/resolv.conf
    """
    namespace = Namespace(["--bind", reachable(rootfs), IMAGE_ROOT], needs=[rootfs])
    try:
        tar = namespace.enter(["sh", "-c", script], stdin=archive, stderr=subprocess.PIPE)
        errors = tar.communicate()[1].decode(errors="replace")
    finally:
        namespace.close()
    if tar.returncode:
        raise SandboxError(f"could not unpack an image into {rootfs}: {errors[-1000:]}")
