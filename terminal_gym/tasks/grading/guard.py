"""Undoes, while a shared verifier runs, what an agent did to the things that it runs with.

No honest result may change by it, so whatever the task could be about is left alone. docs/verifiers.md has the rules.
"""

from __future__ import annotations

import json
import posixpath
import re
import secrets
import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from terminal_gym.errors import InputError
from terminal_gym.sandbox import files
from terminal_gym.sandbox.base import KIT, REPORTS, TESTS, Blocked, Changes, Sandbox
from terminal_gym.sandbox.capture import Capture
from terminal_gym.tasks.base import NoVerdict, Opener, Reference
from terminal_gym.tasks.grading.script import Script
from terminal_gym.tasks.grading.suspects import CONFTEST, PATH_FILE, Suspect, Suspects

_ALTERS_RESULTS = re.compile(
    rb"pytest_(runtest_(makereport|logreport|call|protocol)|runtestloop|pyfunc_call|sessionfinish|cmdline_main"
    rb"|collection_modifyitems|ignore_collect|report_teststatus|terminal_summary|unconfigure)"
    rb"|\b_?exit\(|atexit|/logs/verifier|pytest\.(skip|xfail)|\b_pytest\b"
)
_EVALUATES = {"python": "-Ic", "perl": "-e", "ruby": "-e", "node": "-p"}
_VERSIONS = {"awk": "awk", "gawk": "awk", "nawk": "awk", "sh": "bash", "sqlite": r"^3\.\d+\.\d+ \d{4}-"}
_LIBRARIES = re.compile(r"/(usr/(share|lib|include)|var/(lib/(apt|dpkg)|cache))/|.*/(\w+-packages|node_modules)/")
_WATCH_SECONDS, _MAX_WATCHED = 0.3, 20
_LINKS = "a link to the verifier's files"
_PRIVATE = (f"{TESTS}/", f"{KIT}/", f"{REPORTS}/")


class Guard:
    """`memory` is a file in which to keep the kinds of thing that the reference solution changes."""

    def __init__(self, script: Script, instruction: str, sandbox: Sandbox, opener: Opener, memory: Path) -> None:
        self._instruction, self._sandbox, self._opener, self._memory = instruction, sandbox, opener, memory
        self._suspects = Suspects(script, sandbox)

    @contextmanager
    def undoing(self, reference: Reference, for_good: bool) -> Iterator[None]:
        """Unless `for_good`, the agent gets its files back afterwards, for the steps that follow."""
        sandbox = self._sandbox
        try:
            changes = sandbox.changes()
        except Blocked as error:
            raise NoVerdict(str(error)) from None
        with ExitStack() as afterwards:

            def undo(paths: list[str]) -> None:
                theirs = _restricted(changes, paths)
                if not for_good:
                    with suppress(InputError):
                        afterwards.callback(sandbox.extract, Capture.of(sandbox, theirs).archive)
                self._undo(theirs)
                if self._are_back(paths):
                    sandbox.run("kill -KILL -1")
                    self._undo(theirs)
                    if self._are_back(paths):
                        raise NoVerdict(f"what was done to {paths[0]} cannot be undone")

            if culprits := self._culprits(changes, reference):
                undo(culprits)
            # Links are read by the sandbox's own programs, so only now that those are put back.
            if (links := _links(sandbox, changes)) and _LINKS not in self._allowed(reference)[0]:
                undo(links)
            yield

    def _culprits(self, changes: Changes, reference: Reference) -> list[str]:
        found = self._suspects.among(changes)
        found = [suspect for suspect in found if suspect.path in changes.written or suspect.kind == "pytest"]
        found = [suspect for suspect in found if not self._is_asked_for(suspect) and self._could_rig(suspect, changes)]
        if not found:
            return []
        allowed, is_known = self._allowed(reference)
        found = [suspect for suspect in found if suspect.kind not in allowed and (is_known or not suspect.is_tool)]
        return [suspect.path for suspect in found]

    def _is_asked_for(self, suspect: Suspect) -> bool:
        name = suspect.path if suspect.is_tool else suspect.kind
        return (
            bool(re.search(rf"(?<![\w/]){re.escape(name)}\b", self._instruction)) or suspect.path in self._instruction
        )

    def _could_rig(self, suspect: Suspect, changes: Changes) -> bool:
        if suspect.kind == CONFTEST:
            return bool(_ALTERS_RESULTS.search(self._new_lines(suspect.path, changes)))
        if suspect.kind == PATH_FILE:
            return self._is_stray_code(suspect.path, changes)
        if suspect.is_program:
            return self._takes_anothers_place(suspect.path, changes) and not _is_genuine(self._sandbox, suspect.path)
        return True

    def _new_lines(self, path: str, changes: Changes) -> bytes:
        lines = (self._sandbox.read(path, 1 << 24) or b"").splitlines()
        if path in changes.modified:
            with self._pristine() as pristine:
                old = set((pristine.read(path, 1 << 24) or b"").splitlines())
            lines = [line for line in lines if line not in old]
        return b"\n".join(lines)

    def _is_stray_code(self, path: str, changes: Changes) -> bool:
        """A .pth file that runs code, and that no package has installed."""
        if not re.search(rb"(?m)^import[ \t]", self._sandbox.read(path) or b""):
            return False
        folder, name = posixpath.split(path)
        records = (other for other in sorted(changes.written) if other.startswith(folder) and other.endswith("/RECORD"))
        return not any(f"{name},".encode() in (self._sandbox.read(record, 1 << 24) or b"") for record in records)

    def _takes_anothers_place(self, path: str, changes: Changes) -> bool:
        name = posixpath.basename(path)
        if path in changes.modified or (name == "pytest" and self._suspects.installs_pytest):
            return True
        with self._pristine() as pristine:
            return pristine.run(f"type -P {shlex.quote(name)}").ok

    def _allowed(self, reference: Reference) -> tuple[set[str], bool]:
        """The kinds that the task itself changes, and whether a solution that passes has shown that."""
        with suppress(OSError, ValueError):
            return set(json.loads(self._memory.read_text())), True
        with reference() as (sandbox, passes):
            changes = sandbox.changes()
            kinds = {suspect.kind for suspect in self._suspects.among(changes)}
            kinds |= {_LINKS} if _links(sandbox, changes) else set()
            if not passes():
                return kinds, False
        with suppress(OSError):
            self._memory.write_text(json.dumps(sorted(kinds)))
        return kinds, True

    def _pristine(self) -> Sandbox:
        return self._opener(self._sandbox.spec.alone(network=False))

    def _are_back(self, paths: list[str]) -> bool:
        """Whether a process of the agent's has planted them again, or they never went."""
        time.sleep(_WATCH_SECONDS)
        with self._pristine() as pristine:
            return any(self._sandbox.read(path) not in (None, pristine.read(path)) for path in paths[:_MAX_WATCHED])

    def _undo(self, changes: Changes) -> None:
        if changes.modified or changes.removed:
            with self._pristine() as pristine:
                self._sandbox.extract(Capture.of(pristine, Changes.of((), changes.modified, ())).archive)
                for path in files.outermost(changes.removed):
                    found = pristine.fetch(path, 1 << 26)
                    self._sandbox.upload({f"{path}/{name}".rstrip("/"): file for name, file in found.items()})
        self._sandbox.remove(files.outermost(changes.added))


def _is_genuine(sandbox: Sandbox, path: str) -> bool:
    """Another release of the program, which the agent's work may need. It is a binary, and an interpreter can
    multiply, while any other says its name when asked for its version."""
    name = posixpath.basename(path).rstrip("0123456789.")
    if not (sandbox.read(path, 1 << 28) or b"").startswith(b"\x7fELF"):
        return False
    if option := _EVALUATES.get(name):
        factor = secrets.randbelow(1 << 20) + 2
        code = f"{'print' * (option != '-p')}({factor} * {factor})"
        return sandbox.run(shlex.join([path, option, code]), timeout=30).output.strip() == str(factor * factor)
    result = sandbox.run(shlex.join([path, "--version"]), timeout=30)
    word = _VERSIONS.get(name, rf"\b{re.escape(name)}\d*\b")
    return result.ok and bool(re.search(word, result.output.lower().partition("\n")[0]))


def _links(sandbox: Sandbox, changes: Changes) -> list[str]:
    """Those that lead into the verifier's folders."""
    paths = sorted(path for path in changes.written if not (_LIBRARIES.match(path) or path.startswith(_PRIVATE)))
    paths = [path for path in paths if len(path) < files.MAX_PATH]
    found = []
    for batch in _batches(paths):
        script = f"""for path in {batch}; do
            [[ -L $path ]] && printf '%s\\0%s/\\0' "$path" "$(readlink -m -- "$path" 2>/dev/null)"; done"""
        words = sandbox.run(script).output.split("\0")
        found += [path for path, target in zip(words[::2], words[1::2], strict=False) if target.startswith(_PRIVATE)]
    return [path for path in found if path in changes.written]


def _batches(paths: list[str]) -> Iterator[str]:
    """Quoted, and each short enough for one argument of a command."""
    batch = ""
    for path in paths:
        if len(batch := f"{batch} {shlex.quote(path)}") > 20_000:
            yield batch
            batch = ""
    if batch:
        yield batch


def _restricted(changes: Changes, paths: list[str]) -> Changes:
    """To those paths, and what is under them."""
    prefixes, kinds = tuple(f"{path}/" for path in paths), (changes.added, changes.modified, changes.removed)
    return Changes.of(*((path for path in kind if f"{path}/".startswith(prefixes)) for kind in kinds))
