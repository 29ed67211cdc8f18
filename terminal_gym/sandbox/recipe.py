"""What to build an image from, and the name that it is cached under."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from terminal_gym.sandbox import files
from terminal_gym.sandbox.site import Site, instructions

REPOSITORY = "terminal-gym"

_BUILDKIT_FLAG = re.compile(r"^\s*(RUN|COPY|ADD)\s.*--(mount|chmod|link|checksum)\b", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Recipe:
    """A Dockerfile and its build context, if it has one. `replacements` are laid over that context."""

    source: str
    context: Path | None = None
    timeout: float = 600
    args: Mapping[str, str] = field(default_factory=dict)
    target: str | None = None
    replacements: Mapping[str, bytes] = field(default_factory=dict)

    @property
    def dockerfile(self) -> str:
        needed = self.prerequisite
        return Site.current().adapt(self.source + "\n", needed.tag if needed else None)

    @property
    def prerequisite(self) -> Recipe | None:
        """The image of the site's own files, which the same builder must build first."""
        site_files = {path.lstrip("/"): data for path, data in Site.current().files.items()}
        if not site_files or site_files == self.replacements:
            return None
        return Recipe("FROM scratch\nCOPY . /", replacements=site_files)

    @property
    def key(self) -> str:
        """Changes whenever the build's inputs do."""
        return hashlib.sha256(f"{self.dockerfile}\0{self._inputs}".encode(errors="replace")).hexdigest()[:24]

    @property
    def tag(self) -> str:
        return f"{REPOSITORY}:{self.key}"

    @property
    def name(self) -> str:
        """For people."""
        return str(self.context or next((line for line in self.source.splitlines() if line.startswith("FROM")), ""))

    @property
    def has_heredocs(self) -> bool:
        return any(opens for _, opens in instructions(self.source))

    @property
    def needs_buildkit(self) -> bool:
        return self.has_heredocs or bool(_BUILDKIT_FLAG.search(self.source))

    @contextmanager
    def staged(self) -> Iterator[tuple[Path, Path]]:
        """The Dockerfile and the context, as paths for a builder."""
        with tempfile.TemporaryDirectory() as temporary:
            dockerfile, copy = Path(temporary, "Dockerfile"), Path(temporary, "context")
            dockerfile.write_text(self.dockerfile, encoding="utf-8")
            if self.context and not self.replacements:
                yield dockerfile, self.context
                return
            if self.context:
                shutil.copytree(self.context, copy, symlinks=True)
            copy.mkdir(exist_ok=True)
            for name, data in self.replacements.items():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                (copy / name).unlink(missing_ok=True)
                (copy / name).write_bytes(data)
                for path in (Path(name), *Path(name).parents):
                    (copy / path).chmod(0o755 if (copy / path).is_dir() or data.startswith(b"#!") else 0o644)
            yield dockerfile, copy

    @cached_property
    def _inputs(self) -> str:
        listing = files.fingerprints(self.context) if self.context else {}
        empty = (
            [str(path.relative_to(self.context)) for path in files.empty_folders(self.context)] if self.context else []
        )
        replaced = {name: hashlib.sha256(data).hexdigest() for name, data in self.replacements.items()}
        return json.dumps([listing, empty, replaced, dict(self.args), self.target])
