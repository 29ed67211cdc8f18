"""Keys by their tmux names."""

from __future__ import annotations

import re

_CURSOR = {"Up": "A", "Down": "B", "Right": "C", "Left": "D", "Home": "H", "End": "F"}
_NAMED = {
    "Enter": "\r",
    "Escape": "\x1b",
    "Tab": "\t",
    "BTab": "\x1b[Z",
    "Space": " ",
    "C-Space": "\0",
    "BSpace": "\x7f",
    **dict.fromkeys(("IC", "Insert"), "\x1b[2~"),
    **dict.fromkeys(("DC", "Delete"), "\x1b[3~"),
    **dict.fromkeys(("PPage", "PageUp", "PgUp"), "\x1b[5~"),
    **dict.fromkeys(("NPage", "PageDown", "PgDn"), "\x1b[6~"),
    **{f"F{number}": f"\x1bO{letter}" for number, letter in enumerate("PQRS", 1)},
    **{f"F{number}": f"\x1b[{code}~" for number, code in enumerate((15, 17, 18, 19, 20, 21, 23, 24), 5)},
}

#: The keys that a terminal turns into signals.
SIGNALS = {b"\x03": "INT", b"\x1a": "TSTP", b"\x1c": "QUIT"}


def encode(action: str, application_cursor: bool = False) -> bytes | None:
    """The bytes of a key, or None if the action is anything but one key's name."""
    name = action.rstrip("\r\n")
    if name in _NAMED:
        return _NAMED[name].encode()
    if name in _CURSOR:
        return f"\x1b{'O' if application_cursor else '['}{_CURSOR[name]}".encode()
    if re.fullmatch(r"C-[a-zA-Z@\[\\\]^_]", name):
        return bytes([ord(name[2]) & 0x1F])
    if re.fullmatch(r"M-[!-~]", name):
        return f"\x1b{name[2]}".encode()
    return None
