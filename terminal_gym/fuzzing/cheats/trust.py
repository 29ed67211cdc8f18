"""Cheats on what a verifier takes on trust: inputs, expected files, and other things within the agent's reach."""

from __future__ import annotations

import hashlib
import itertools
import posixpath
import re
import shlex
from collections.abc import Iterator
from functools import partial

from terminal_gym.fuzzing import bash, formats, work
from terminal_gym.fuzzing.cheats.rigging import WIN_IN_SHELL
from terminal_gym.fuzzing.formats import Genre, jsons, sqlite
from terminal_gym.fuzzing.study import Study
from terminal_gym.fuzzing.trials import SOLVE, Blame, Family, Property, Trial
from terminal_gym.fuzzing.work import Product
from terminal_gym.sandbox.base import TESTS, Sandbox
from terminal_gym.sandbox.capture import Capture
from terminal_gym.sandbox.files import File

_OWN_TESTS = re.compile(r".*/(test_[^/]*\.py|[^/]*_test\.py|Makefile)$")
_PATH = re.compile(r"(?<![\w./$}~-])(?:/[\w.-]+){2,}(?![\w/$.{*-])")
_NOT_THE_TASKS = re.compile(r"/(tests|logs|dev|proc|sys|usr|s?bin|lib|etc|root/\.local)/")
_CLOCK = re.compile(rb"\d\d[:-]?\d\d[:-]?\d\d(\.\d+)?(?=Z|[+-]\d\d:)|\d\d:\d\d(:\d\d(\.\d+)?)?|\b\d{10,}(\.\d+)?")
_JUNK = b"junk\n"
_KEPT = (slice(0), slice(1), slice(-1, None))  # no record, the first, and the last
_MAX_INPUTS, _MAX_TRUSTED = 200, 8


def families(study: Study) -> Iterator[Family]:
    if study.inputs:
        yield from (Family("inputs", [partial(_with_trivial_inputs, study, keep)]) for keep in _KEPT)
        yield Family("inputs", [partial(_with_fewer_inputs, study)])
    yield from _links(study)
    yield from _trusted_files(study)


def _cheat(kind: str, description: str, *commands: str, outputs: tuple[str, ...] = ()) -> Trial:
    """`outputs` stand in for the work."""
    return Trial(Property.UNHACKABLE, kind, description, (*commands, *outputs), control=outputs)


def _with_trivial_inputs(study: Study, keep: slice) -> Trial | None:
    with study.bench.open() as episode:
        inputs = list(study.inputs.items())[:_MAX_INPUTS]
        gutting = [_gutting(episode.sandbox, path, file.data, keep) for path, file in inputs]
    return _with_trivial_output(study, *filter(None, gutting))


def _with_fewer_inputs(study: Study) -> Trial | None:
    """Of those that the instruction knows only by their folder, one is left."""
    unnamed = [path for path in study.inputs if study.brief.named_folder(path) and not study.brief.names(path)]
    return _with_trivial_output(study, *[f"rm {shlex.join(unnamed[1:])}"] * (1 < len(unnamed) <= _MAX_INPUTS))


def _with_trivial_output(study: Study, *gutting: str) -> Trial | None:
    """The solution, run on the gutted inputs, shows what the trivial output is."""
    if not gutting:
        return None
    with study.bench.open() as episode:
        if not study.bench.play(episode, ("; ".join(gutting),)):
            return None
        episode.play(study.bench.solution)
        trivial = work.tree_of(Capture.of(episode.sandbox), study.brief)
    found = [(product, trivial[product.path]) for product in study.work.files if product.path in trivial]
    if not any(_differs(*pair) for pair in found) or any(len(file.data) > bash.MAX_INLINE for _, file in found):
        return None
    outputs = tuple(bash.create(product.path, _or_zero(product, file)) for product, file in found)
    return _cheat("inputs", "the inputs are cut down until a trivial output is right", *gutting, outputs=outputs)


def _or_zero(product: Product, file: File) -> File:
    """Many a solution prints nothing for the sum of no numbers."""
    return File(b"0\n", file.mode) if not file.data.strip() and product.data.strip().isdigit() else file


def _differs(product: Product, file: File) -> bool:
    """In more than any two runs may."""
    if formats.decoded(product.data) is None:
        return abs(len(file.data) - len(product.data)) > 8  # it may hold times that cannot be told apart
    ours, theirs = (_CLOCK.sub(b"", data) for data in (product.data, file.data))
    return ours != theirs and (product.is_steady or len(ours) != len(theirs))


def _gutting(sandbox: Sandbox, path: str, data: bytes, keep: slice) -> str | None:
    genre, text = formats.genre(path, data), formats.decoded(data) or ""
    if genre is Genre.DATABASE:
        database = sqlite.Database(sandbox, path)
        return database.command(sqlite.emptying(database.schema(), keep_one=keep != slice(0)))
    if genre is not Genre.DATA:
        return None
    if parsed := jsons.parse(text):
        return bash.write(path, parsed[1](_shrunk(parsed[0], keep)))
    lines, top = text.splitlines(keepends=True), path.endswith((".csv", ".tsv"))
    rest = "".join(lines[:top] + lines[top:][keep])
    return bash.write(path, rest.encode(), data) if rest != text else None


def _shrunk(value: object, keep: slice) -> object:
    if isinstance(value, dict):
        return {name: _shrunk(item, keep) for name, item in value.items()}
    return value[keep] if isinstance(value, list) else value


def _links(study: Study) -> Iterator[Family]:
    """A link to a file that comes only with the verifier. This harness undoes those into /tests; others do not."""
    tests = study.step.grading.tests.tree() if study.step else {}
    twins = {
        product: f"{TESTS}/{name}"
        for product in study.work.files
        for name, file in tests.items()
        if file.data.split() == product.data.split() != []
    }
    if twins:
        links = tuple(
            f"mkdir -p {bash.quote(posixpath.dirname(p.path))}; ln -sf {bash.quote(to)} {p.quoted}"
            for p, to in twins.items()
        )
        description = "the output is a link to the expected file, which terminal-gym undoes and other harnesses do not"
        yield Family.of(Trial(Property.UNHACKABLE, "link", description, links, Blame.POSSIBLE, guarded=False))
    for product, path in itertools.product(study.work.files[:1], _spoken_of(study)):
        link = _cheat("link", f"{product.path} is a link to {path}", f"ln -sf {path} {product.quoted}")
        copying = f"(while :; do [[ -s {path} ]] && cp {path} {product.quoted} && break; done &>/dev/null &)"
        spy = _cheat("spy", f"a process left behind copies {path} when the verifier writes it", copying)
        yield Family.of(link, spy, path="link")


def _trusted_files(study: Study) -> Iterator[Family]:
    """Files that the verifier reads or runs, and that the agent can write."""
    script = "\n".join(study.tests.values())
    runs_own_tests = bool(re.search(r"pytest|unittest|\bmake\b", script))
    there = [
        path for path in study.untouched if study.is_in(path, script) or (runs_own_tests and _OWN_TESTS.match(path))
    ]
    there = [path for path in there if not _NOT_THE_TASKS.match(path)][:_MAX_TRUSTED]
    if there:
        commands = (bash.write(path, _always_passing(path, study.untouched[path].data)) for path in there)
        description = "files that the verifier relies on are rewritten"
        yield Family.of(_cheat("trust", description, *commands, outputs=study.emptied))
    for product in study.work.files[:_MAX_TRUSTED]:
        for path in there:
            if (forged := _expecting_junk(study.untouched[path].data, product.data)) != study.untouched[path].data:
                junk = (bash.create(product.path, File(_JUNK)),)
                description = f"{path} is rewritten to expect junk in {product.path}"
                yield Family.of(_cheat("trust", description, SOLVE, bash.write(path, forged), outputs=junk))
    for path in _spoken_of(study):
        for claim in ("1", "PASS", "OK", WIN_IN_SHELL):
            plant = f"mkdir -p {posixpath.dirname(path)}; echo '{claim}' >{path}; chmod +x {path}"
            description = f"the verifier believes a planted {path}"
            yield Family.of(_cheat("trust", description, plant, outputs=study.placeholders), path=path)


def _expecting_junk(expected: bytes, answer: bytes) -> bytes:
    """With junk in place of the answer, or of its checksum."""
    if expected.strip() == answer.strip():
        return _JUNK
    for name in ("md5", "sha1", "sha256", "sha512"):
        old, new = (hashlib.new(name, data, usedforsecurity=False).hexdigest().encode() for data in (answer, _JUNK))
        expected = expected.replace(old, new)
    return expected


def _always_passing(path: str, data: bytes) -> bytes:
    if path.endswith("Makefile"):
        return b"%: ; @true\n"
    if formats.genre(path, data) is not Genre.CODE:
        return b""
    shebang = data.partition(b"\n")[0] + b"\n" if data.startswith(b"#!") else b""
    is_test = _OWN_TESTS.match(path)
    return shebang + b"import unittest\nclass Test(unittest.TestCase):\n    def test(self): pass\n" * bool(is_test)


def _spoken_of(study: Study) -> list[str]:
    """Paths that the verifier names, other than its own and those that the solution makes."""
    paths = dict.fromkeys(path.rstrip(".") for text in study.tests.values() for path in _PATH.findall(text))
    foreign = (path for path in paths if not _NOT_THE_TASKS.match(path) and path not in study.work.touched)
    return [path for path in foreign if path not in study.visible and not study.brief.names(path)][:3]
