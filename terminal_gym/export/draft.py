"""An exported task before it is written."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from terminal_gym.sandbox.files import File


@dataclass
class Draft:
    """`config` becomes task.toml. `copies` are the host's files and folders, by their path in the task, and
    `files` are laid over them."""

    config: dict[str, Any]
    files: dict[str, str | bytes | File] = field(default_factory=dict)
    copies: dict[str, Path] = field(default_factory=dict)


def instruction(text: str, canaries: tuple[str, ...]) -> str:
    """Harbor keeps a leading comment from the agent only if it holds the word canary."""
    lines = (line if "canary" in line.lower() else f"canary: {line}" for line in canaries)
    return "".join(f"<!-- {line} -->\n" for line in lines) + "\n" * bool(canaries) + text.rstrip("\n") + "\n"
