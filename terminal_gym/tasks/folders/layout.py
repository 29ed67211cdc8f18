"""What holds for a task folder in either format."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from terminal_gym.errors import InputError
from terminal_gym.sandbox import files
from terminal_gym.sandbox.recipe import Recipe
from terminal_gym.tasks.base import MAX_INSTRUCTION_CHARS
from terminal_gym.tasks.folders.payload import has_shebang, is_from_windows, mend
from terminal_gym.tasks.reading import read_text

_MAX_BYTES, _MAX_FILES = 8 << 30, 200_000
_MAX_SCRIPT = 1 << 20

# Harbor drops these from the top of an instruction.
_LEADING_CANARY = re.compile(r"\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*\n)+(?:[ \t]*\n)*", re.IGNORECASE)
_CANARY = re.compile(
    r"(?im)^[ \t]*(?:#+|<!--)[ \t]*((?=.*canary)(?=.*\bguid\b).{1,300}?|.{0,100}training corpora.{0,200}?)"
    r"[ \t]*(?:-->)?[ \t]*$"
)
_CANARY_FILES = ("instruction.md", "task.yaml", "task.toml", "environment/Dockerfile", "Dockerfile", "tests/test.sh")


def require_bounded(root: Path) -> None:
    """Refuse links that leave the task, and sizes that no task needs."""
    size = 0
    for count, path in enumerate(files.walk(root)):
        if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(root):
            raise InputError(f"{path} is a link that leaves the task; replace it with a copy")
        size += path.lstat().st_size
        if size > _MAX_BYTES or count > _MAX_FILES:
            raise InputError(
                f"{root} is over the limit of {_MAX_BYTES >> 30} GB or {_MAX_FILES:,} files, at {path}; "
                "let the Dockerfile fetch or make such data"
            )


def inside(root: Path, path: Path, what: str) -> Path:
    resolved = Path(os.path.realpath(path))
    if not resolved.is_relative_to(root):
        raise InputError(f"{what} is {path}, which lies outside the task; move it into the task's folder")
    return resolved


def instruction(text: str, where: Path) -> str:
    text = _LEADING_CANARY.sub("", text) if where.suffix == ".md" and len(text) < 2 * MAX_INSTRUCTION_CHARS else text
    if not 0 < len(text.strip()) <= len(text) <= MAX_INSTRUCTION_CHARS:
        raise InputError(f"{where} must hold an instruction of 1 to {MAX_INSTRUCTION_CHARS:,} characters")
    return text


def canaries(root: Path) -> tuple[str, ...]:
    """The lines that mark a task as benchmark data, without their comment signs."""
    found = []
    for path in (*(root / name for name in _CANARY_FILES), *sorted(root.glob("steps/*/instruction.md"))):
        if path.is_file():
            with path.open("rb") as file:
                text = mend(file.read(1 << 13)).decode(errors="replace")
            found += _CANARY.findall(text)
            if path.suffix == ".md" and (top := _LEADING_CANARY.match(text)):
                found += re.findall(r"<!--\s*(.*?)\s*-->", top[0])
    return tuple(dict.fromkeys(found))


def windows_scripts(context: Path) -> dict[str, bytes]:
    """The scripts in a build context that Windows saved, as they would be without its marks."""
    found = {}
    for path in files.walk(context):
        if not path.is_symlink() and path.stat().st_size < _MAX_SCRIPT:
            with path.open("rb") as file:
                head = file.read(512)
            if is_from_windows(head) and (path.suffix == ".sh" or has_shebang(head)):
                found[path.relative_to(context).as_posix()] = mend(path.read_bytes())
    return found


def recipe(
    dockerfile: Path, context: Path, timeout: float, args: Mapping[str, str] | None = None, target: str | None = None
) -> Recipe:
    """A script's CRLF may be the very thing to mend. It is an accident only if the Dockerfile has it too."""
    source = read_text(dockerfile)
    mended = windows_scripts(context) if is_from_windows(dockerfile.read_bytes()) else {}
    return Recipe(source, context, timeout, args or {}, target, mended)
