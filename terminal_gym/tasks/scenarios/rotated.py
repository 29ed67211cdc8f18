"""A log that logrotate has cut into more than ten pieces, most of them compressed."""

import gzip
from collections.abc import Mapping
from itertools import pairwise

from terminal_gym.tasks.parts import Format, Scenario, Scene, Shelf
from terminal_gym.tasks.rng import Rng

_README = """\
logrotate runs here with: rotate 20, size 2k, compress, delaycompress.
Files that end in .staging were copied from the staging cluster, and are not part of any log here.
"""


class Rotated(Scenario):
    name = "rotated"
    accepts = Format.LOG
    tools = ("gzip",)

    def clue(self, shelf: Shelf) -> str:
        return f"Each {shelf.owner}'s {shelf.material.noun} is in {shelf.path}, in pieces left by log rotation."

    def hide(self, shelf: Shelf, rng: Rng, current: Mapping[str, bytes], stale: Mapping[str, bytes]) -> Scene:
        files: dict[str, str | bytes] = {"README": _README}
        for owner, document in current.items():
            name, lines, count = owner + shelf.material.suffix, document.splitlines(True), rng.between(11, 14)
            cuts = [len(lines) * piece // count for piece in range(count + 1)]
            live, previous, *older = reversed([b"".join(lines[start:end]) for start, end in pairwise(cuts)])
            files |= {name: live, f"{name}.1": previous, f"{name}.staging": stale[owner]}
            files |= {f"{name}.{age}.gz": gzip.compress(piece, mtime=0) for age, piece in enumerate(older, 2)}
        return Scene(files)

    def fetch(self, shelf: Shelf) -> str:
        log = f'"$subject{shelf.material.suffix}"'
        return f"gzip -dcf $(ls -vr {log}.*.gz) {log}.1 {log}"

    def shortcut(self, shelf: Shelf) -> str:
        log = f'"$subject{shelf.material.suffix}"'
        return f"cat {log}.1 {log}"
