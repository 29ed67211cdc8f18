"""Environment IDs: `TerminalGym/<lineage>-g<NN>-<direction>[-k<N>]-v0`."""

from __future__ import annotations

import re
from dataclasses import dataclass

from terminal_gym.errors import InputError

NAMESPACE = "TerminalGym"
FOLDER_ID = f"{NAMESPACE}/Task-v0"
LINEAGE_NAME = re.compile(r"[a-z0-9._-]{1,100}")

_ID = re.compile(
    rf"(?:terminal_gym:)?{NAMESPACE}/({LINEAGE_NAME.pattern})-g(0[0-9]|[1-9][0-9]{{1,5}})-([a-z]+)"
    r"(?:-k([2-9]|[1-9][0-9]{1,5}))?-v(0|[1-9][0-9]{0,5})"
)


@dataclass(frozen=True)
class EnvId:
    """The parts of an ID. `str()` puts them back together."""

    lineage: str
    generation: int
    direction: str
    sibling: int = 1
    version: int = 0

    @property
    def step(self) -> str:
        """All but the lineage, such as `g03-skill-k2-v0`."""
        sibling = f"-k{self.sibling}" if self.sibling > 1 else ""
        return f"g{self.generation:02d}-{self.direction}{sibling}-v{self.version}"

    def __str__(self) -> str:
        return f"{NAMESPACE}/{self.lineage}-{self.step}"


def parse_id(env_id: str) -> EnvId:
    """Split an ID into its lineage, generation, direction and sibling. It need not be registered."""
    match = _ID.fullmatch(env_id) if isinstance(env_id, str) else None
    if match is None:
        raise InputError(
            f"{env_id!r:.200} is not a lineage's ID; those look like {NAMESPACE}/log-triage-g00-seed-v0, "
            "and terminal_gym.env_ids() lists them"
        )
    return EnvId(match[1], int(match[2]), match[3], int(match[4] or 1), int(match[5]))
