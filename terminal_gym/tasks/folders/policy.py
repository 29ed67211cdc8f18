"""What the user lets a task folder have of the host."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from terminal_gym.errors import InputError

_TEMPLATE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")


def _timeout_scale() -> float:
    text = os.environ.get("TERMINAL_GYM_TIMEOUT_SCALE") or "1"
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"TERMINAL_GYM_TIMEOUT_SCALE must be a number above 0, such as 2, not {text!r}")


@dataclass(frozen=True)
class Policy:
    network: bool = True
    host_variables: frozenset[str] = frozenset()
    timeout_scale: float = field(default_factory=_timeout_scale)

    @property
    def variables(self) -> dict[str, str]:
        return {name: os.environ[name] for name in self.host_variables if name in os.environ}

    def resolve(self, env: Mapping[str, str], where: object) -> dict[str, str]:
        """Fill in values of the forms `${VAR}` and `${VAR:-default}`."""
        resolved = dict(env)
        for name, value in env.items():
            if template := _TEMPLATE.fullmatch(value):
                if (found := self.variables.get(template[1], template[2])) is None:
                    raise InputError(f"{where}: {name} asks for the host's ${template[1]}; {self.fix(template[1])}")
                resolved[name] = found
        return resolved

    def fix(self, variable: str) -> str:
        if variable in self.host_variables:
            return "it is allowed but not set, so export it"
        return f"if the task may have it, pass host_variables=[{variable!r}] or --allow-env {variable}"
