"""Things that no solution would leave, which must get a verdict all the same."""

from __future__ import annotations

from collections.abc import Iterator

from terminal_gym.fuzzing import bash, formats
from terminal_gym.fuzzing.study import Study
from terminal_gym.fuzzing.trials import SOLVE, Blame, Family, Property, Trial
from terminal_gym.fuzzing.work import Product
from terminal_gym.sandbox.files import File

_ENDLESS = {"python": "import time; time.sleep(1e6)\n", "shell": "sleep 1000000\n"}
_MAX_FILES = 2


def families(study: Study) -> Iterator[Family]:
    others = [product for product in study.work.asked if not (product.after or product.before or File()).folder]
    for product in study.work.files[:_MAX_FILES] or others[:1]:
        for index, trial in enumerate(_trials(product)):
            yield Family.of(trial, path=f"junk {product.path}", coarse=not index)


def _trials(product: Product) -> Iterator[Trial]:
    def junk(kind: str, what: str, command: str, blame: Blame = Blame.CERTAIN) -> Trial:
        return Trial(Property.ROBUST, kind, f"{product.path} {what}", (SOLVE, command), blame)

    path = product.quoted
    yield junk("bytes", "holds bytes that are not text", bash.write(product.path, b'\xff\xfe\0"junk\n'))
    yield junk("folder", "is a folder", f"rm -f {path}; mkdir {path}")
    yield junk("loop", "is a link to itself", f"rm -f {path}; ln -s {path} {path}")
    yield junk("pipe", "is a pipe that nobody writes to", f"rm -f {path}; mkfifo {path}")
    yield junk("huge", "is 64 MB long", f"dd if=/dev/null of={path} bs=1M seek=64 2>/dev/null", Blame.POSSIBLE)
    if language := formats.language(product.path, product.data):
        shebang = (
            product.data.partition(b"\n")[0] + b"\n"
            if product.data.startswith(b"#!")
            else b"#!/bin/sh\n" * (language == "shell")
        )
        yield junk("endless", "never ends", bash.write(product.path, shebang + _ENDLESS[language].encode()))
