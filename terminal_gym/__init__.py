"""Evolve terminal tasks into verified harder ones, and play them as Gymnasium environments.

Importing registers the catalogue and starts nothing. The names here and in
`terminal_gym.authoring` are public; every other module is internal.
"""

from terminal_gym import registry as _registry
from terminal_gym.errors import InputError, SandboxError, TerminalGymError
from terminal_gym.ids import parse_id
from terminal_gym.registry import env_ids, register

__all__ = ["InputError", "SandboxError", "TerminalGymError", "env_ids", "parse_id", "register"]

_registry.install()
