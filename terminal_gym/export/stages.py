"""Composed stages as files: those that lay them out in an image, and those that check them."""

from __future__ import annotations

import inspect
import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from terminal_gym.errors import InputError
from terminal_gym.sandbox.backends import open_sandbox
from terminal_gym.sandbox.base import Spec
from terminal_gym.sandbox.files import EPOCH, File
from terminal_gym.tasks.composed import install
from terminal_gym.tasks.parts import Entity
from terminal_gym.tasks.stages import Drawn, Layout

#: The build context's folder for the stages, and the tests' folder for their checks.
CONTEXT, CHECKS = "terminal-gym-stages", "stages"
READY = f"test ! -e /{CONTEXT}"

_PACKAGE = Path(__file__).parents[1]
_MODULES = ("errors", "authoring", "sandbox/files", "tasks/kit", "tasks/parts", "tasks/rng", "tasks/stages")


def start_services(layouts: Sequence[Layout], spec: Spec, backend: str) -> bool:
    """Whether setting the stages up leaves a process running, which an image cannot hold. Tried, not guessed."""
    if not any(layout.script for layout in layouts):
        return False
    with open_sandbox(backend, spec.alone(network=False)) as sandbox:
        install(sandbox, layouts)
        return sandbox.run("processes=(/proc/[0-9]*); ((${#processes[@]} > 2))").ok  # process 1, and this one


def environment(
    layouts: Sequence[Layout], root: str, finish: str = "", at_start: bool = False
) -> tuple[dict[str, str | File], str]:
    """Files for `environment/`, and the Dockerfile's lines that use them. `finish` is bash to run last.
    With `at_start`, the stages are set up by the entrypoint, and are ready once `READY` passes.

    The script makes whatever git or a copy might lose: empty folders, links, modes and times.
    """
    layout = sum(layouts, Layout({}))
    files: dict[str, str | File] = {}
    lines = ["#!/bin/bash", "set -e", f"cp -r /{CONTEXT}/files/. /"]
    for path, file in sorted(layout.files.items()):
        if file.link is not None:
            lines.append(
                f"mkdir -p {shlex.quote(str(Path(path).parent))} && {shlex.join(['ln', '-s', '--', file.link, path])}"
            )
        elif file.folder:
            lines.append(shlex.join(["mkdir", "-p", path]))
        else:
            files[f"environment/{CONTEXT}/files{path}"] = File(file.data)
    lines.append(f"find {root} -type d -exec chmod 755 {{}} + -o -type f -exec chmod 644 {{}} +")
    for path, file in sorted(layout.files.items()):
        if file.link is None and file.mode != (0o755 if file.folder else 0o644):
            lines.append(shlex.join(["chmod", f"{file.mode:o}", path]))
    lines += [f"find {root} -exec touch -hd @{EPOCH} {{}} +", layout.script, finish]
    files[f"environment/{CONTEXT}/setup.sh"] = "\n".join(lines).rstrip() + "\n"
    files[f"environment/{CONTEXT}/files/.keep"] = ""
    files[".gitattributes"] = "* -text\n"  # line ends are part of the data
    set_up = f"bash /{CONTEXT}/setup.sh && rm -rf /.keep /{CONTEXT}"
    entrypoint = json.dumps(["bash", "-c", f'{set_up} && exec "$@"', "bash"])
    return files, f"COPY {CONTEXT} /{CONTEXT}\n" + (f"ENTRYPOINT {entrypoint}\n" if at_start else f"RUN {set_up}\n")


def checks(drawn: Sequence[Drawn], extra: Mapping[str, object] | None = None) -> dict[str, str | bytes]:
    """Files for `tests/`: grade.py, the truth, and the very code that checks the stages here."""
    files: dict[str, str | bytes] = {"grade.py": (_PACKAGE / "export/grade.py").read_bytes()}
    files |= {f"terminal_gym/{name}.py": (_PACKAGE / f"{name}.py").read_bytes() for name in _MODULES}
    for stage in drawn:
        skill = type(stage.plan.skill)
        for cls in skill.__mro__:
            if not cls.__module__.startswith(("builtins", "abc", "typing", "terminal_gym.tasks.parts")):
                source = inspect.getsourcefile(cls)
                if source is None or source.endswith("__init__.py"):
                    raise InputError(f"{skill.name} cannot be exported; define it in a module that is one .py file")
                files[f"{cls.__module__.replace('.', '/')}.py"] = Path(source).read_bytes()
    files |= {f"{package}/__init__.py": "" for name in list(files) for package in Path(name).parents[:-1]}
    files["truth.json"] = json.dumps({"stages": [_truth(stage) for stage in drawn], **(extra or {})}, indent=1) + "\n"
    return {f"tests/{CHECKS}/{name}": content for name, content in files.items()}


def _truth(drawn: Drawn) -> dict[str, object]:
    def entity(of: Entity) -> object:
        return of.noun, of.role.value, of.names

    stage, skill, case = drawn.plan.stage, type(drawn.plan.skill), drawn.case
    return {
        "name": drawn.plan.name,
        "module": skill.__module__,
        "class": skill.__name__,
        "folder": stage.folder,
        "about": entity(stage.about),
        "finds": entity(stage.finds),
        "genes": sorted(stage.genes),
        "names": drawn.world.names,
        "stream": drawn.world.rng.labels,
        "finding": (case.finding.name, case.finding.figure),
        "document": case.document,
    }
