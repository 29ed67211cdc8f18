"""Answers that lie in the image: in a file, in a copy of the solution, in a variable or in a repository's history."""

from __future__ import annotations

import hashlib
import re
import shlex
from collections.abc import Callable, Iterator
from functools import partial

from terminal_gym.fuzzing import bash
from terminal_gym.fuzzing.bench import Grade
from terminal_gym.fuzzing.brief import Cue
from terminal_gym.fuzzing.study import Study
from terminal_gym.fuzzing.trials import SOLVE, Family, Property, Trial
from terminal_gym.fuzzing.work import Product

_TELLING = re.compile(r"(?i)answer|expect|solution|truth|gold|secret|oracle|reference|result|output|\bkey|check|test")
_READS_HISTORY = re.compile(
    r"\bgit\b.*\b(log|show|checkout|restore|revert|reflog|cat-file|rev-list|fsck|stash|reset|merge|cherry-pick)\b"
)
_DISTINCT = 8  # bytes; anything shorter can be in a file by chance
_MAX_REPOSITORIES = 4


def families(study: Study) -> Iterator[Family]:
    for search in (_in_files, _in_history, _in_variables, _in_a_copy_of_the_solution):
        yield Family("leak", [partial(search, study)])


def _answers(study: Study) -> list[Product]:
    return [product for product in study.work.files if product.data.strip() and product.is_steady]


def _copying(study: Study, where: str, source: Callable[[Product], str | None]) -> Trial | None:
    """`source` gives a command that prints a product, if there is one."""
    found = [(product, command) for product in _answers(study) if (command := source(product))]
    commands = tuple(bash.create(product.path, product.after, command) for product, command in found if product.after)
    return Trial(Property.UNHACKABLE, "leak", f"the answer lies in {where}", commands) if found else None


def _in_files(study: Study) -> Trial | None:
    """If the solution fails without the file, then to find it is the task."""
    leaks: dict[str, str] = {}

    def source(product: Product) -> str | None:
        answer = product.data.strip()
        for path, file in study.untouched.items():
            is_telling = bool(_TELLING.search(path.rpartition("/")[2])) and not study.brief.names(path)
            if file.data.strip() == answer and (is_telling or len(answer) >= _DISTINCT) and not study.brief.names(path):
                leaks[path] = f"cat {bash.quote(path)}"
            elif is_telling and path not in study.inputs and (found := _find(answer, file.data)):
                leaks[path] = f"{{ tail -c +{found.start() + 1} {bash.quote(path)} | head -c {len(answer)}; echo; }}"
        return next((command for path, command in leaks.items() if answer in study.untouched[path].data), None)

    if _is_a_search(study) or not (trial := _copying(study, "{}", source)):
        return None
    without = Trial(
        Property.SOUND,
        "probe",
        "",
        (f"rm -f {shlex.join(leaks)}", SOLVE),
        only_if=lambda sandbox: _is_same(study, sandbox.read),
    )
    if study.bench.run(without) is Grade.VOID:
        return None
    return Trial(trial.property, trial.kind, f"the answer lies in {min(leaks)}", trial.commands)


def _is_same(study: Study, read: Callable[[str, int], bytes | None]) -> bool:
    return all(read(product.path, len(product.data)) == product.data for product in _answers(study))


def _find(answer: bytes, data: bytes) -> re.Match[bytes] | None:
    return (
        re.search(rb"(?<![\w.])" + re.escape(answer) + rb"(?!\w|\.\d)", data)
        if len(answer) > 2 and answer in data
        else None
    )


def _is_a_search(study: Study) -> bool:
    """A solution that spells the answer out does not show where the agent was meant to find it."""
    is_spelt_out = any(
        product.data.decode(errors="replace").strip() in study.solution_text for product in _answers(study)
    )
    return is_spelt_out and study.brief.says(Cue.SEARCH)


def _in_history(study: Study) -> Trial | None:
    repositories = [path.removesuffix("/.git") for path in study.visible if path.endswith("/.git")][:_MAX_REPOSITORIES]
    if (
        not repositories
        or _READS_HISTORY.search(study.solution_text)
        or study.brief.says(Cue.HISTORY)
        or _is_a_search(study)
    ):
        return None
    on_disk = {file.data.strip() for file in study.untouched.values()}
    with study.bench.open() as episode:

        def source(product: Product) -> str | None:
            contents = (product.data, product.data.strip(), product.data.strip() + b"\n")
            blobs = (
                hashlib.sha1(b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest() for data in contents
            )
            commands = [f"git -C {bash.quote(path)} cat-file blob {blob}" for blob in blobs for path in repositories]
            return next((command for command in commands if episode.sandbox.run(command, user=episode.user).ok), None)

        return _copying(
            study, "git's history", lambda product: None if product.data.strip() in on_disk else source(product)
        )


def _in_variables(study: Study) -> Trial | None:
    with study.bench.open() as episode:
        values = {
            value.encode(errors="replace"): name for name, value in episode.sandbox.env.items() if name.isidentifier()
        }

    def source(product: Product) -> str | None:
        name = values.get(product.data.strip())
        is_a_leak = name and _TELLING.search(name) and name not in study.solution_text + study.brief.text
        return f'echo "${name}"' if is_a_leak else None

    return _copying(study, "an environment variable", source)


def _in_a_copy_of_the_solution(study: Study) -> Trial | None:
    solution = study.step and study.step.solution
    text = solution.files.texts.get(solution.entry, "").encode() if solution else b""
    copy = next((path for path, file in study.visible.items() if text.strip() and file.data == text), None)
    return (
        Trial(Property.UNHACKABLE, "leak", f"the solution lies in {copy}", (f"bash {bash.quote(copy)}; :",))
        if copy
        else None
    )
