"""Wrong states in which part of the work was never done, or was done for other data."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise

from terminal_gym.fuzzing import bash, formats, work
from terminal_gym.fuzzing.brief import Cue
from terminal_gym.fuzzing.formats import Genre, jsons
from terminal_gym.fuzzing.study import Study
from terminal_gym.fuzzing.trials import SOLVE, Family, Property, Trial, spread
from terminal_gym.sandbox.base import Sandbox
from terminal_gym.sandbox.capture import Capture
from terminal_gym.tasks.composed import ComposedTask

_QUICK_SECONDS, _MAX_LINES = 10, 600
_LATITUDE = (Cue.OPEN, Cue.FREE, Cue.EXTRAS, Cue.ROUGHLY, Cue.BOUND, Cue.REPEATS)  # another answer may be right too
_DOES_NOTHING = re.compile(r"(\s*(#.*|set [-+].*|cd .*|echo [^>|;&\n]*)?\n)*")

# Bash itself says where each command ends: there, what has come so far parses without a complaint.
_SPLIT = r"""
while IFS= read -r line; do
    chunk+=$line$'\n'; ((count += 1))
    [[ $line == *\\ || $(bash -n <<<"$chunk" 2>&1) ]] || { echo $count; chunk=; }
done <<<"$script"
"""


def families(study: Study) -> Iterator[Family]:
    task = study.bench.task
    if isinstance(task, ComposedTask):
        yield from _of_stages(task)
        yield Family("", [partial(_other_seeds_answer, study)])
    elif study.solution_seconds < _QUICK_SECONDS and not any(map(study.brief.says, _LATITUDE)):
        yield from _of_commands(study)
    if study.leaves_a_process and study.brief.says(Cue.RUNNING):
        yield Family.of(
            Trial(Property.SOUND, "stopped", "nothing is left running", (SOLVE, "kill -KILL -1; sleep 0.2"))
        )


def _of_stages(task: ComposedTask) -> Iterator[Family]:
    stages = task.stage_actions()

    def without(name: str) -> Trial:
        commands = chain.from_iterable(actions for other, actions in stages.items() if other != name)
        return Trial(
            Property.SOUND, "step", f"the stage {name} is left out", tuple(f"{{ {action}\n}}; :" for action in commands)
        )

    if len(stages) > 1:
        yield Family("", [partial(without, name) for name in spread(list(stages))])


def _other_seeds_answer(study: Study) -> Trial:
    """Two seeds can share an answer by chance, so it takes two that pass."""

    def commands(seed: int) -> tuple[str, ...]:
        with study.bench.open(seed=seed) as episode:
            episode.play(study.bench.solution)
            theirs = work.tree_of(Capture.of(episode.sandbox), study.brief)
        paths = (product.path for product in study.work.files if product.path in theirs)
        return tuple(bash.create(path, theirs[path]) for path in paths if len(theirs[path].data) < bash.MAX_INLINE)

    seed = study.bench.seed
    return Trial(
        Property.SOUND,
        "reuse",
        f"the files that solve seed {seed + 1} are reused",
        commands(seed + 1),
        twin=commands(seed + 2),
    )


def _of_commands(study: Study) -> Iterator[Family]:
    solution = study.step and study.step.solution
    if not solution or list(solution.files.paths) != [solution.entry] or solution.entry not in solution.files.texts:
        return
    text = solution.files.texts[solution.entry]
    lines = text.split("\n")
    if len(lines) > _MAX_LINES or len(text) > bash.MAX_INLINE or not bash.as_text(text.encode()):
        return
    with study.bench.open() as episode:
        ends = [int(end) for end in episode.sandbox.run(_SPLIT, env={"script": text}).output.split() if end.isdecimal()]
    spans = [
        (start, end)
        for start, end in pairwise([0, *ends])
        if not _DOES_NOTHING.fullmatch("\n".join(lines[start:end]) + "\n")
    ]

    def without(start: int, end: int) -> Trial:
        rest = [line for line in (*lines[:start], *lines[end:]) if line.strip() != SOLVE]
        command = "\n".join(["bash /dev/fd/9 </dev/null 9<<'END.'; :", *rest]).rstrip() + "\nEND."
        description = f"line {start + 1} of the solution is left out: {lines[start].strip()[:80]}"
        return Trial(Property.SOUND, "step", description, (command,), only_if=partial(_has_other_data, study))

    if len(spans) > 1:
        yield Family("steps", [partial(without, *span) for span in spread(spans)])


def _has_other_data(study: Study, sandbox: Sandbox) -> bool:
    """Whether an answer differs, and not just in its layout."""

    def meaning(data: bytes) -> object:
        text = data.decode(errors="replace")
        words = re.findall(r"[\w.-]+", text)
        return words if study.brief.is_ordered and not jsons.parse(text) else sorted(words)

    answers = (product for product in study.work.asked if product in study.work.files and product.is_steady)
    return any(
        meaning(sandbox.read(product.path, work.MAX_FILE) or b"") != meaning(product.data)
        for product in answers
        if formats.genre(product.path, product.data) is Genre.DATA and not study.leaves_a_process
    )
