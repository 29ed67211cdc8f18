"""Building images with Docker."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from contextlib import closing
from importlib import resources
from typing import IO, Any

import docker
from docker.errors import NotFound

from terminal_gym.errors import SandboxError
from terminal_gym.sandbox import building
from terminal_gym.sandbox.docker import engine
from terminal_gym.sandbox.recipe import REPOSITORY, Recipe


def base_recipe() -> Recipe:
    """The image for composed tasks."""
    return Recipe(resources.files(__package__).joinpath("Dockerfile").read_text())


def exists(name: str) -> bool:
    with closing(engine.connect()) as api, engine.translated("look for an image"):
        return _settings(api, name) is not None


def can_build(recipe: Recipe) -> bool:
    if recipe.has_heredocs:
        with closing(engine.connect()) as api:
            if tuple(map(int, api.api_version.split("."))) < (1, 42):  # Docker 23
                return False
    return not recipe.needs_buildkit or _buildkit_client() is not None


def ensure(recipe: Recipe, api: docker.APIClient | None = None) -> dict[str, Any]:
    """Build `recipe.tag` unless the engine has it, and return its settings."""
    if api is None:
        with closing(engine.connect()) as api, engine.translated("build an image"):
            return ensure(recipe, api)
    tag = recipe.tag
    if (settings := _settings(api, tag)) is not None:
        return settings
    if recipe.prerequisite:
        ensure(recipe.prerequisite, api)
    make = _build_with_buildkit if recipe.needs_buildkit else _build
    building.once(recipe, "docker", lambda: _settings(api, tag) is not None, lambda build: make(api, build))
    return _settings(api, tag) or {}


def export(recipe: Recipe, archive: IO[bytes]) -> dict[str, Any]:
    """Write an image's files to `archive`, and return its settings."""
    with closing(engine.connect()) as api, engine.translated("export an image from Docker"):
        container = api.create_container(recipe.tag, entrypoint=["true"], network_disabled=True)["Id"]
        try:
            archive.writelines(api.export(container))
        finally:
            api.remove_container(container, v=True)
        return _settings(api, recipe.tag) or {}


def sizes() -> dict[str, int]:
    """Our images, by key. Layers that several share count in each."""
    with closing(engine.connect()) as api, engine.translated("list images"):
        tags = ((tag, image["Size"]) for image in api.images(REPOSITORY) for tag in image["RepoTags"] or ())
        return {tag.partition(":")[2]: size for tag, size in tags if tag.startswith(f"{REPOSITORY}:")}


def remove(key: str) -> None:
    with closing(engine.connect()) as api, engine.translated("remove an image"):
        api.remove_image(f"{REPOSITORY}:{key}")


def _settings(api: docker.APIClient, name: str) -> dict[str, Any] | None:
    try:
        return dict(api.inspect_image(name)["Config"] or {})  # type: ignore[no-untyped-call]
    except NotFound:
        return None


def _build(api: docker.APIClient, build: building.Build) -> None:
    recipe = build.recipe
    with recipe.staged() as (dockerfile, context):
        try:
            for event in api.build(
                path=str(context),
                dockerfile=str(dockerfile),
                tag=recipe.tag,
                buildargs=dict(recipe.args),
                target=recipe.target,
                network_mode=engine.network(api),
                timeout=int(min(recipe.timeout, 1e6)) + 1,
                forcerm=True,
                decode=True,
                use_config_proxy=False,
            ):
                build.write(event.get("stream", "") + event.get("error", ""))
                if "error" in event:
                    raise build.failure()
                build.require_time()
        except SandboxError:
            raise
        except Exception as error:  # the SDK lets urllib3's errors through
            build.write(f"\n{error}\n")
            build.require_time()
            raise build.failure() from error


def _buildkit_client() -> str | None:
    """The first `docker` on PATH that has BuildKit: built in before version 23, and a plugin since."""
    for client in filter(None, (shutil.which("docker", path=folder) for folder in os.get_exec_path())):
        version = subprocess.run([client, "--version"], capture_output=True, text=True, check=False).stdout
        plugin = subprocess.run([client, "buildx", "version"], capture_output=True, check=False)
        if re.match(r"Docker version (19|20)\.", version) or not plugin.returncode:
            return client
    return None


def _build_with_buildkit(api: docker.APIClient, build: building.Build) -> None:
    """The SDK knows only the classic builder."""
    recipe = build.recipe
    if not (client := _buildkit_client()):
        raise build.failure("This Dockerfile needs BuildKit; install the docker command, with its buildx plugin.")
    options = ["--progress=plain", f"--tag={recipe.tag}", *["--network=host"] * (engine.network(api) == "host")]
    options += [f"--build-arg={name}={value}" for name, value in recipe.args.items()]
    options += [f"--target={recipe.target}"] if recipe.target else []
    with recipe.staged() as (dockerfile, context):
        argv = [client, "build", *options, f"--file={dockerfile}", str(context)]
        build.run(argv, {**os.environ, "DOCKER_BUILDKIT": "1"})
