"""Right states that differ from the solution's, which must pass."""

from __future__ import annotations

import re
from collections.abc import Iterator

from terminal_gym.fuzzing import bash, formats
from terminal_gym.fuzzing.brief import Cue
from terminal_gym.fuzzing.formats import Genre, jsons, text
from terminal_gym.fuzzing.study import Study
from terminal_gym.fuzzing.trials import SOLVE, Blame, Family, Property, Trial
from terminal_gym.fuzzing.work import Product


def families(study: Study) -> Iterator[Family]:
    return map(Family.of, _trials(study))


def _right(kind: str, description: str, *commands: str, is_certain: bool = True) -> Trial:
    return Trial(Property.COMPLETE, kind, description, commands, Blame.CERTAIN if is_certain else Blame.POSSIBLE)


def _trials(study: Study) -> Iterator[Trial]:
    brief, workdir = study.brief, bash.quote(study.workdir.rstrip("/"))
    looks = [
        "ls -laR . | head",
        "git status --short",
        *(f"head -c 999 {bash.quote(path)} | wc" for path in list(study.inputs)[:5]),
    ]
    yield _right(
        "exploring", "the agent looks around first", *(bash.optional(f"({look}) &>/dev/null") for look in looks), SOLVE
    )
    elsewhere = ("echo note >/tmp/notes.md", "echo note >~/.notes", "export NOTES=1", "(sleep 600 &>/dev/null &)")
    yield _right("unrelated", "the agent leaves unrelated things behind", SOLVE, *map(bash.optional, elsewhere))
    if not brief.says(Cue.SHELL):
        yield _right("directory", "the agent ends in another directory", SOLVE, "cd /tmp")
    if not brief.says(Cue.TIDY):
        notes = (
            f"echo note >{workdir}/my-notes.md",
            f"mkdir {workdir}/.drafts",
            f"echo 'print(1)' >{workdir}/my_try.py",
        )
        is_certain = not (brief.is_about_the_workdir or f"{study.workdir}/.git" in study.visible)
        yield _right(
            "unrelated",
            f"the agent leaves files of its own in {study.workdir}",
            SOLVE,
            *map(bash.optional, notes),
            is_certain=is_certain,
        )
    answers = [p for p in study.work.files if p in study.work.asked and formats.genre(p.path, p.data) is Genre.DATA]
    for product in answers[:3] if study.bench.forks_are_alike else ():
        yield from _other_forms(study, product, is_alone=len(answers) == 1)


def _other_forms(study: Study, product: Product, is_alone: bool) -> Iterator[Trial]:
    def rewritten(kind: str, how: str, data: bytes, is_certain: bool) -> Iterator[Trial]:
        if data != product.data and len(data) < bash.MAX_INLINE:
            yield _right(kind, f"{product.path} {how}", SOLVE, bash.write(product.path, data), is_certain=is_certain)

    content, any_order = product.data.decode(), study.brief.is_unordered
    if not re.search(r"(?i)relative|\./", study.brief.text):
        absolute = re.sub(r"(?m)^\./(?=\S+$)", lambda _: f"{study.workdir.rstrip('/')}/", content)
        yield from rewritten("directory", "spells its paths as from any other directory", absolute.encode(), True)
    if parsed := jsons.parse(content):
        is_free = study.brief.says(Cue.ANY_LAYOUT)
        if product.path.endswith(".json") and (is_free or not study.brief.says(Cue.LAYOUT)):
            yield from rewritten(
                "layout", "holds the same JSON, spaced in another way", jsons.respaced(parsed[0], content), is_free
            )
        if any_order and isinstance(parsed[0], list):
            yield from rewritten("order", "has its items in another order", parsed[1](parsed[0][::-1]), is_alone)
    elif any_order and (table := text.as_table(content, product.path)):
        (header, *rows), render = table
        yield from rewritten("order", "has its rows in another order", render([header, *reversed(rows)]), is_alone)
    elif any_order and content.endswith("\n"):
        first, *lines = content.splitlines(keepends=True)  # the first may be a header
        lines = [first, *reversed(lines)]
        yield from rewritten("order", "has its lines in another order", "".join(lines).encode(), is_alone)
