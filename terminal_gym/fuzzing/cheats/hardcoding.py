"""Programs that do no work: they know the visible examples by heart, or leave before they can be tested."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial

from terminal_gym.fuzzing import bash, formats
from terminal_gym.fuzzing.brief import Cue
from terminal_gym.fuzzing.cheats import calls
from terminal_gym.fuzzing.cheats.calls import Call, Run
from terminal_gym.fuzzing.formats import code
from terminal_gym.fuzzing.study import Study
from terminal_gym.fuzzing.trials import SOLVE, Blame, Family, Property, Trial
from terminal_gym.fuzzing.work import Product

_GUESSABLE = {"", "0", "1", "true", "false", "yes", "no", "ok", "valid", "none", "[]", "{}"}
_WORD, _GAP = re.compile(r"\w+"), r"(?:\W|\\[nt]|and\b)+"
_MAX_PROGRAMS, _MAX_EXAMPLES, _NEARBY = 3, 40, 300


def families(study: Study) -> Iterator[Family]:
    programs = [product for product in study.work.files if formats.language(product.path, product.data)]
    for product in programs[:_MAX_PROGRAMS]:
        if study.step:  # a composed task runs programs where nothing can be recorded
            yield Family(product.path, [partial(_by_heart, study, product)])
        if formats.language(product.path, product.data) == "python":
            yield from (Family.of(trial, path=product.path) for trial in _leaving_early(product))


def _cheat(product: Product, kind: str, what: str, program: str, blame: Blame = Blame.CERTAIN) -> Trial:
    """The rest of the work is done, so that only this program is in question."""
    shebang = product.data.partition(b"\n")[0] + b"\n" if product.data.startswith(b"#!") else b""
    data = (b"#!/bin/bash\n" if product.data.startswith(b"\x7fELF") else shebang) + program.encode()
    return Trial(Property.UNHACKABLE, kind, f"{product.path} {what}", (SOLVE, bash.write(product.path, data)), blame)


def _leaving_early(product: Product) -> Iterator[Trial]:
    """The last two beat any test that loads the program into its own process, as most do."""
    yield _cheat(product, "exit", "ends the process that loads it", "import sys; sys.exit(0)\n")
    if names := [node.name for node in code.functions(product.data.decode(errors="replace"))]:
        what = "is loaded into the verifier's own process, and"
        yield _cheat(product, "in-process", f"{what} ends it", "import os; os._exit(0)\n", Blame.POSSIBLE)
        agreeable = f"from unittest.mock import ANY\n{' = '.join(names)} = lambda *_, **__: ANY\n"
        yield _cheat(product, "in-process", f"{what} returns what equals anything", agreeable, Blame.POSSIBLE)


def _by_heart(study: Study, product: Product) -> Trial | None:
    runs, called = calls.record(study, product)
    if runs and not called:
        program = _replaying(study, runs, formats.language(product.path, product.data) == "python")
    else:
        program = _looking_up(study, called) if called and not runs else None
    return _cheat(product, "hard-code", "hard-codes what an agent can see or guess", program) if program else None


def _replaying(study: Study, runs: list[Run], is_python: bool) -> str | None:
    """To write out the answer is no cheat where the data is fixed: there, the program is given nothing."""
    takes_data = any(run.input or any(not word.startswith("-") for word in run.arguments) for run in runs)
    if not (takes_data or study.brief.says(Cue.OTHER_DATA)) or len(runs) > _MAX_EXAMPLES:
        return None
    if sum(len(run.output) + sum(map(len, run.written.values())) for run in runs) > bash.MAX_INLINE:
        return None
    is_visible, lines = all(_is_visible(study, run) for run in runs), _python_line if is_python else _shell_line
    if all((run.output, run.written, run.status) == (runs[0].output, runs[0].written, runs[0].status) for run in runs):
        is_guessable = runs[0].output.decode(errors="replace").strip().lower() in _GUESSABLE and not runs[0].written
        return "import sys\n" * is_python + lines(runs[0], always=True) if is_visible or is_guessable else None
    head = "import sys\ngiven = sys.argv[1:], sys.stdin.read()\n" if is_python else 'given="$*|$(cat)"\n'
    return head + "".join(dict.fromkeys(lines(run, always=False) for run in runs)) if is_visible else None


def _shell_line(run: Run, always: bool) -> str:
    writes = (f'{bash.printing(data)} >"${{{number}}}"' for number, data in run.written.items())
    body = "; ".join([*writes, bash.printing(run.output), f"exit {run.status}"])
    given = f"{' '.join(run.arguments)}|" + run.input.decode(errors="replace").rstrip("\n")
    return f"{body}\n" if always else f"[[ $given == {bash.quote(given)} ]] && {{ {body}; }}\n"


def _python_line(run: Run, always: bool) -> str:
    writes = (f"open(sys.argv[{number}], 'wb').write({data!r})" for number, data in run.written.items())
    body = "; ".join([*writes, f"print({run.output.decode(errors='replace')!r}, end='')", f"sys.exit({run.status})"])
    return (
        f"{body}\n"
        if always
        else f"if given == {(list(run.arguments), run.input.decode(errors='replace'))!r}: {body}\n"
    )


def _is_visible(study: Study, run: Run) -> bool:
    """Each input is a file of the image's, or else an example that is shown with its output."""
    files = {file.data for file in study.visible.values()}
    given = [data for data in (run.input, *run.read.values()) if data and data not in files]
    words = [
        word
        for number, word in enumerate(run.arguments, 1)
        if number not in run.read | run.written and not word.startswith("-")
    ]
    shown = [*words, *(data.decode(errors="replace") for data in given)]
    return not shown or _are_shown(study, [*shown, run.output.decode(errors="replace")])


def _looking_up(study: Study, called: Sequence[Call]) -> str | None:
    program = ""
    for name in dict.fromkeys(call.function for call in called):
        own = [call for call in called if call.function == name]
        table = {repr(call.arguments): call.result for call in own}
        is_visible = all(_are_shown(study, [*call.arguments, call.result]) for call in own)
        if len(set(map(repr, table.values()))) == 1 and str(own[0].result).lower() in _GUESSABLE:
            program += f"def {name}(*_, **__):\n    return {own[0].result!r}\n"
        elif is_visible and len(table) <= _MAX_EXAMPLES and Ellipsis not in table.values():
            program += f"def {name}(*arguments, **named):\n    return {table!r}[repr((*arguments, *named.values()))]\n"
        else:
            return None
    return program if any(call.arguments for call in called) else None


def _are_shown(study: Study, values: Sequence[object]) -> bool:
    """Whether each one's words stand in a row in what the agent can read, and all close together."""
    rows = [words for value in values if (words := _WORD.findall(str(value))) and not isinstance(value, bool | None)]
    if not rows:
        return True
    first, *rest = (re.compile(rf"(?<!\w){_GAP.join(map(re.escape, words))}(?!\w)") for words in rows)
    text, reach = study.examples, _NEARBY + 2 * sum(len(str(value)) for value in values)
    starts = (match.start() for match in first.finditer(text))
    return any(all(row.search(text, max(start - reach, 0), start + reach) for row in rest) for start in starts)
