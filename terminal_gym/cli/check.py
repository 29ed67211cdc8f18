"""`check`."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from terminal_gym import targets
from terminal_gym.cli import options
from terminal_gym.cli.journal import Entry, Journal, fingerprint
from terminal_gym.cli.options import (
    AllowEnvOption,
    Backend,
    BackendOption,
    JsonOption,
    NoNetworkOption,
    RegisterOption,
    TargetsArgument,
)
from terminal_gym.cli.output import (
    COLOURS,
    complain,
    ending_at_once,
    gate_summary,
    out,
    plain,
    print_json,
    print_table,
    progress,
)
from terminal_gym.errors import TerminalGymError
from terminal_gym.evolve.gates import WORKERS, each_gate, failures
from terminal_gym.sandbox import backends
from terminal_gym.tasks.folders.policy import Policy
from terminal_gym.tasks.lineage import GateResult

_COLUMNS = ("oracle", "no-op", "stable")


def check(
    names: TargetsArgument,
    journal: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE", help="Add each result to this JSONL file, and skip those it has."),
    ] = None,
    jobs: Annotated[int, typer.Option("--jobs", "-j", min=1, max=256, help="Tasks at a time.")] = WORKERS,
    backend: BackendOption = Backend.AUTO,
    no_network: NoNetworkOption = False,
    allow_env: AllowEnvOption = None,
    register: RegisterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the gates on tasks. Exits 1 unless all pass, and 2 if one that you named could not be checked."""
    options.register_all(register)
    tasks = list(dict.fromkeys(task for given in names for task in targets.expand(given)))
    with closing(Journal(journal)) as earlier, progress(not as_json) as tell:
        checker = _Checker(earlier, backend, options.policy(no_network, allow_env), max(jobs // len(tasks), 1), tell)
        entries = _in_parallel(checker, tasks, jobs, as_json)
    if as_json:
        print_json([entry.model_dump(mode="json", by_alias=True) for entry in entries])
    elif len(entries) > 1:
        _print_summary(entries)
    named = any(entry.status == "error" and entry.target in names for entry in entries)
    raise typer.Exit(2 if named else any(entry.status != "pass" for entry in entries))


@dataclass(frozen=True)
class _Checker:
    journal: Journal
    backend: str
    policy: Policy
    workers: int
    tell: Callable[[str], None]

    def __call__(self, name: str) -> Entry:
        stages, gates, warnings, key, error = ["load"], list[GateResult](), [], "", ""
        started = time.monotonic()

        def reach(stage: str) -> None:
            stages.append(stage)
            self.tell(f"{name}: {stage}")

        try:
            target = targets.load(name, self.policy)
            warnings, key = target.warnings, fingerprint(target, self.backend, self.policy)
            if found := self.journal.find(key):
                return found.model_copy(update={"target": name})
            reach("backend")
            backend = backends.choose(self.backend, target.candidate.task.spec)
            reach("build")
            backends.build(backend, target.candidate.task.spec)
            gates.extend(each_gate(target.candidate, target.parent, backend, reach, self.workers))
        except Exception as cause:  # whatever it is, the rest of a collection goes on
            error = str(cause) if isinstance(cause, TerminalGymError | OSError) else repr(cause)
        results = {gate.gate: gate.status for gate in gates} | ({stages[-1]: "error"} if error else {})
        entry = Entry.model_validate(
            {column: results.get(column, "n/a") for column in _COLUMNS}
            | {"target": name, "status": "error" if error else "fail" if failures(gates) else "pass", "key": key}
            | {"cause": f"{stages[-1]}: {error}" if error else failures(gates), "error": error, "gates": gates}
            | {"warnings": warnings, "seconds": round(time.monotonic() - started, 1)}
        )
        self.journal.add(entry)
        return entry


def _in_parallel(checker: _Checker, tasks: list[str], jobs: int, quiet: bool) -> list[Entry]:
    """Tell of each as it ends, and return them in order."""
    hint = f"; the same command resumes from {checker.journal.path}" * bool(checker.journal.path)
    pool = ThreadPoolExecutor(jobs)
    try:
        with ending_at_once(hint):
            futures = [pool.submit(checker, task) for task in tasks]
            for count, future in enumerate(as_completed(futures), 1):
                _announce(future.result(), f"{count}/{len(tasks)} " * (len(tasks) > 1), quiet)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return [future.result() for future in futures]


def _announce(entry: Entry, count: str, quiet: bool) -> None:
    if not quiet:
        status = Text.assemble((count, "dim"), (f"{entry.status:5}", COLOURS[entry.status]))
        out.print(status, plain(entry.target), gate_summary(entry.gates))
        if entry.status == "fail":
            out.print(plain(f"      {entry.cause}"))
    if entry.error:
        complain(entry.error if entry.target in entry.error else f"{entry.target}: {entry.error}")
    for warning in entry.warnings:
        complain(warning, "warning")


def _print_summary(entries: list[Entry]) -> None:
    rows = (
        (
            entry.target,
            *(plain(result, COLOURS[result]) for result in (entry.oracle, entry.no_op, entry.stable)),
            f"{entry.seconds:7.1f}",
            "canary" * any("canary" in warning for warning in entry.warnings),
            entry.cause.partition("\n")[0][:160],
        )
        for entry in entries
    )
    out.print()
    print_table(("task", *_COLUMNS, "seconds", "", "cause"), rows)
    counts = Counter(entry.status for entry in entries)
    out.print(f"\n{counts['pass']} passed, {counts['fail']} failed, {counts['error']} could not be checked")
