import json
import logging
import secrets
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import FOLDER_ID, TaskFolders, cli, solve

from terminal_gym import InputError, SandboxError
from terminal_gym.sandbox import backends
from terminal_gym.sandbox.cache import home
from terminal_gym.sandbox.site import Site
from terminal_gym.tasks.folders.task import FolderTask

CERTIFICATE = "-----BEGIN CERTIFICATE-----\nours\n-----END CERTIFICATE-----\n"


def new_image(more=""):
    return {"environment/Dockerfile": f"{TaskFolders.DOCKERFILE}RUN echo {secrets.token_hex()} >/unique\n{more}"}


@pytest.mark.parametrize("ending", ["", "RUN sleep 2; echo the $((6 * 7))nd cause; false\n"], ids=["works", "fails"])
def test_many_workers_share_one_build(task_folder, backend, images_work, caplog, ending):
    task = task_folder(new_image(ending))
    caplog.set_level(logging.DEBUG, "terminal_gym")
    with ThreadPoolExecutor(4) as pool:
        builds = [pool.submit(backends.build, backend, FolderTask(task).spec) for _ in range(4)]
    assert [record.levelname for record in caplog.records].count("INFO") == 1
    assert "RUN echo" in caplog.text
    errors = [str(build.exception()) for build in builds if build.exception()]
    assert len(errors) == 4 * bool(ending)
    for error in errors:
        assert "the 42nd cause" in error
        assert "ADD rootfs.tar" in Path(error.rpartition(" ")[2]).read_text()


def test_a_build_has_a_time_limit(play):
    env = play(new_image("RUN sleep 30\n") | {"task.toml": "[environment]\nbuild_timeout_sec = 3"}, network=False)
    with pytest.raises(SandboxError, match="build_timeout_sec"):
        env.reset(seed=0)


def test_the_key_follows_content_and_not_place(task_folder):
    def key(name, **changes):
        return FolderTask(task_folder(changes, name)).spec.image.key

    assert key("a") == key("b", **{"instruction.md": "Other."}) != key("c", **{"environment/numbers.txt": "1"})


def test_a_reset_copies_nothing(make, task_folder, images_work):
    env = make(FOLDER_ID, path=task_folder(), backend="local")
    env.reset(seed=0)
    env.step("touch /copied-nothing")
    (upper,) = (path.parent for path in home().glob("scratch/*/upper/copied-nothing"))
    assert sum(path.stat().st_size for path in upper.rglob("*") if path.is_file()) < 1000


def test_buildkit_flags(play):
    env = play({"environment/Dockerfile": f"{TaskFolders.DOCKERFILE}COPY --chmod=751 numbers.txt /copy\n"})
    env.reset(seed=0)
    assert env.step("ls -l /copy")[0].startswith("-rwxr-x--x")


@pytest.mark.parametrize("builder", [pytest.param("docker", marks=pytest.mark.docker), "buildah"])
def test_a_closed_cluster(make, task_folder, images_work, builder, request, monkeypatch, tmp_path):
    request.getfixturevalue(builder)
    sources = "RUN mkdir -p /etc/apt; echo deb http://far.invalid/debian bookworm main >/etc/apt/sources.list\n"
    base = FolderTask(task_folder(new_image(sources), "base")).spec
    backends.build("local", base)
    (tmp_path / "ca.pem").write_text(CERTIFICATE)
    settings = {"BASE_IMAGE": f"python:*={base.image.tag}", "CA_BUNDLE": tmp_path / "ca.pem"}
    settings |= {"PYPI_MIRROR": "https://near.invalid/simple", "APT_MIRROR": "https://near.invalid/apt/"}
    for name, value in settings.items():
        monkeypatch.setenv(f"TERMINAL_GYM_{name}", str(value))
    dockerfile = "FROM python:3.13-slim\nRUN { cat $PIP_CERT /etc/apt/sources.list; echo $PIP_INDEX_URL; } >/seen\n"
    env = make(FOLDER_ID, path=task_folder({"environment/Dockerfile": dockerfile}), backend="local")
    env.reset(seed=0)
    seen = "deb https://near.invalid/apt/debian bookworm main\nhttps://near.invalid/simple\n"
    assert env.step("cat /seen")[0] == CERTIFICATE + seen
    assert solve(env)[1] == 1


@pytest.mark.parametrize(
    ("name", "value"), [("CA_BUNDLE", "/absent"), ("CA_BUNDLE", "/dev/null"), ("APT_MIRROR", "http://a'b")]
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"TERMINAL_GYM_{name}", value)
    with pytest.raises(InputError, match=name):
        Site.current()


def test_replacing_the_base_touches_only_real_bases():
    dockerfile = """FROM --platform=linux/amd64 {} as build
RUN python <<'END'
from os import path
END
RUN echo $((1<<two)) SELECT \\
    FROM table
FROM build
FROM scratch
from {}
"""
    site = Site(bases=(("python:*", "snake"), ("*", "mine")))
    assert site.adapt(dockerfile.format("python:3", "ubuntu")) == dockerfile.format("snake", "mine")


def test_list_and_prune(make, task_folder, backend, images_work):
    def listed():
        return {entry["source"]: entry["key"] for entry in json.loads(cli("images", "list", "--json").stdout)}

    task = task_folder(new_image())
    assert cli("images", "build", task, "--backend", backend).returncode == 0
    key = listed()[str(task / "environment")]
    env = make(FOLDER_ID, path=task, backend=backend)
    env.reset(seed=0)
    assert "in use" in cli("images", "prune", key).stderr
    env.close()
    assert key not in cli("images", "prune", "--dry-run").stdout
    assert key in cli("images", "prune", "--all", "--dry-run").stdout
    assert key in cli("images", "prune", key).stdout
    assert key not in listed().values()
    assert cli("images", "prune", key).returncode == 2
    assert solve(env)[1] == 1
