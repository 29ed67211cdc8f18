"""The errors that terminal-gym raises on purpose. Each message names the cause and the fix."""


class TerminalGymError(Exception):
    """The root of every error below."""


class InputError(TerminalGymError, ValueError):
    """An ID, option, action, task folder or lineage file cannot be used as given."""


class ActionTypeError(InputError, TypeError):
    """An action is not text."""


class SandboxError(TerminalGymError, RuntimeError):
    """The fault is ours or the machine's, not the agent's, so there is no reward to give."""
