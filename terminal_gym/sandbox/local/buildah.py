"""Building images without a daemon."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from typing import IO, Any

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox import building
from terminal_gym.sandbox.recipe import REPOSITORY, Recipe


def is_installed() -> bool:
    return shutil.which("buildah") is not None


def export(recipe: Recipe, archive: IO[bytes]) -> dict[str, Any]:
    """Write an image's files to `archive`, and return its settings."""
    container = _run("from", "--pull-never", recipe.tag).strip()
    try:
        pack = 'root=$(buildah mount "$0") && tar --create --numeric-owner --directory "$root" .'
        argv = [*(["buildah", "unshare"] if os.geteuid() else []), "sh", "-c", pack, container]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=archive, stderr=subprocess.PIPE, check=False)
        if done.returncode:
            raise SandboxError(f"could not export an image from buildah: {done.stderr.decode(errors='replace')}")
    finally:
        _run("rm", container)
    config: dict[str, Any] = json.loads(_run("inspect", "--type=image", recipe.tag))["Docker"]["config"]
    return config


def ensure(recipe: Recipe) -> None:
    if recipe.prerequisite:
        ensure(recipe.prerequisite)
    building.once(recipe, "buildah", lambda: recipe.key in sizes(), _build)


def sizes() -> dict[str, int]:
    """Our images, by key, with their sizes to three digits."""
    found, units = {}, {"B": 1, "KB": 10**3, "MB": 10**6, "GB": 10**9, "TB": 10**12}
    for image in json.loads(_run("images", "--json")) or ():
        number, unit = image["size"].split()
        for name in image["names"] or ():
            repository, _, key = name.removeprefix("localhost/").partition(":")
            if repository == REPOSITORY:
                found[key] = int(float(number) * units[unit.upper()])
    return found


def remove(key: str) -> None:
    _run("rmi", f"{REPOSITORY}:{key}")


def _build(build: building.Build) -> None:
    recipe = build.recipe
    options = ["--runtime=runc"] if shutil.which("runc") else []  # crun refuses hybrid cgroups
    options += ["--isolation=rootless" if os.geteuid() else "--isolation=oci", "--network=host", "--layers"]
    options += ["--format=docker", "--force-rm", f"--tag={recipe.tag}"]
    options += [f"--build-arg={name}={value}" for name, value in recipe.args.items()]
    options += [f"--target={recipe.target}"] if recipe.target else []
    with recipe.staged() as (dockerfile, context):
        build.run(["buildah", "build", *options, f"--file={dockerfile}", str(context)])


def _run(*arguments: str) -> str:
    done = subprocess.run(
        ["buildah", *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise SandboxError(f"`buildah {arguments[0]}` failed: {done.stderr.strip()[-1000:]}")
    return done.stdout
