"""Which of an agent's changes could rig any verifier that shares its sandbox, going by their paths."""

from __future__ import annotations

import posixpath
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from terminal_gym.sandbox.base import DEFAULT_PATH, TESTS, Changes, View
from terminal_gym.tasks.grading.script import Script

# Only programs that every system has: one of the task's own may be the very thing to mend.
_STANDARD = re.compile(
    r"(ba|da)?sh|busybox|env|test|\[|true|false|echo|printf|cat|cmp|diff|comm|[ef]?grep|sed|[gmn]?awk|cut|tr|sort|uniq"
    r"|wc|head|tail|tee|ls|stat|find|xargs|readlink|realpath|cp|mv|rm|mkdir|sleep|timeout|expr|bc|od|base64|jq|sqlite3"
    r"|(md5|sha\d+|ck)sum|tar|gzip|unzip|git|curl|wget|apt(-get)?|bats|perl|ruby|node"
    r"|(?P<python>python|pip|py\.?test|uvx?)[\d.]*"
)
_PYTEST = re.compile(r"(.*/(?:site|dist)-packages)/(?:_?pytest|pluggy)(?:-[^/]+|\.py)?(?=/|$)")
_STANDARD_LIBRARY = re.compile(r"(/usr(?:/local)?)/lib/(python[\d.]+)/(?!\w+-packages/).*\.py")
_START_UP = re.compile(r".*/(?:site|user)customize(?:\.pyc?)?|/etc/ld\.so\.preload")
_ABOVE_THE_TESTS = re.compile(r"/(conftest\.py|\.?pytest\.(ini|toml)|pyproject\.toml|tox\.ini|setup\.cfg)")

# Python looks in the working directory first only for code that comes from no file.
_IMPORTS_FROM_WORKDIR = re.compile(r"\bpython[\d.]*(?: +-[BEOqsSu]+)* +(?:-[BEOqsSu]*[cm]\b|-\s|<)")
_ALWAYS_LOADED = "abc argparse ast collections dataclasses enum functools inspect pathlib re runpy types typing"

#: Suspects of these kinds are settled by their content.
CONFTEST, PATH_FILE = "conftest", ".pth"


@dataclass(frozen=True)
class Suspect:
    """If the reference solution changes anything of the same `kind`, the task is about it, and it is left alone."""

    path: str
    kind: str
    is_program: bool = False

    @property
    def is_tool(self) -> bool:
        """Whether it came with the image. To mend such a thing may be a task, which only a solution can rule out."""
        return self.is_program or self.kind in ("pytest", "standard library")


class Suspects:
    def __init__(self, script: Script, view: View) -> None:
        self._text, self._tests, self._workdir = script.text, script.grading.tests, view.workdir
        path = script.grading.env.get("PATH") or view.env["PATH"]
        self.program_folders = {*path.split(":"), *DEFAULT_PATH.split(":"), "/etc/alternatives"}

    @cached_property
    def installs_pytest(self) -> bool:
        return bool(re.search(r"(?<!uv )\bpip[\d.]* install .*\bpytest\b", self._text))

    def among(self, changes: Changes) -> list[Suspect]:
        """Removals are among them, as they show what a reference solution is about."""
        paths = sorted(changes.written | changes.removed)
        return [*filter(None, (self._suspect(path, changes) for path in paths)), *self._in_pytest(changes, paths)]

    def _suspect(self, path: str, changes: Changes) -> Suspect | None:
        folder, name = posixpath.split(path)
        if folder in self.program_folders and (standard := _STANDARD.fullmatch(name)):
            return Suspect(path, "python" if standard["python"] else name, is_program=True)
        library = _STANDARD_LIBRARY.fullmatch(path)
        is_upgrade = library and f"{library[1]}/bin/{library[2]}" in changes.written
        if library and path not in changes.added and not is_upgrade:
            return Suspect(path, "standard library")
        if folder == TESTS:
            return Suspect(path, TESTS)
        if _START_UP.fullmatch(path) or _ABOVE_THE_TESTS.fullmatch(path):
            return Suspect(path, name)
        if name == "conftest.py" and "-packages/" not in path:
            return Suspect(path, CONFTEST)
        if folder.endswith("-packages") and name.endswith(PATH_FILE):
            return Suspect(path, PATH_FILE)
        is_module = name.endswith(".py") or f"{path}/__init__.py" in changes.added
        if (
            folder == self._workdir
            and path in changes.added
            and is_module
            and name.removesuffix(".py") in self._modules
        ):
            return Suspect(path, name)
        return None

    def _in_pytest(self, changes: Changes, paths: list[str]) -> Iterator[Suspect]:
        """The image's own pytest, or one that the verifier would take for the one that it installs."""
        matches = [match for path in paths if (match := _PYTEST.match(path))]
        touched = {
            match[1]
            for match in matches
            if match.string.endswith((".py", "/METADATA"))
            if match.string in changes.modified or (self.installs_pytest and match[1].startswith(("/usr/", "/root/.")))
        }
        return (Suspect(path, "pytest") for path in sorted({match[0] for match in matches if match[1] in touched}))

    @cached_property
    def _modules(self) -> set[str]:
        """Those that a file in the working directory would stand in for."""
        if not _IMPORTS_FROM_WORKDIR.search(self._text):
            return set()
        named = re.findall(r"(?:\bimport|\bfrom|-m) +([\w, ]+)", "\n".join(self._tests.texts.values()))
        used = {*re.findall(r"\w+", " ".join(named)), *_ALWAYS_LOADED.split()}
        return (used & sys.stdlib_module_names) | {"pytest", "_pytest", "pluggy", "pip"}
