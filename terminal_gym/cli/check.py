"""`check`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

import typer
from rich.text import Text

from terminal_gym.cli import targets
from terminal_gym.cli.output import COLOURS, complain, gate_summary, out, plain, print_json, progress
from terminal_gym.cli.targets import Backend, BackendOption, JsonOption, RegisterOption
from terminal_gym.errors import TerminalGymError
from terminal_gym.evolve.gates import failures, run_gates
from terminal_gym.tasks.lineage import GateResult

_EXIT_CODES = {"pass": 0, "fail": 1, "error": 2}


def check(
    names: Annotated[
        list[str],
        typer.Argument(metavar="TARGET...", help="IDs, lineages, task folders, folders of tasks or genome files."),
    ],
    backend: BackendOption = Backend.AUTO,
    register: RegisterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the gates on tasks. Exits 1 if one fails a gate, and 2 if one could not be checked."""
    targets.register_all(register)
    report = []
    with progress(not as_json) as tell:
        for name in [task for given in names for task in targets.expand(given)]:
            try:
                gates, error = _gates(name, backend, tell), ""
            except TerminalGymError as cause:
                gates, error = [], str(cause)
                complain(f"{name}: {error}" if name not in error else error)
            status = "error" if error else "fail" if failures(gates) else "pass"
            report.append({"target": name, "status": status, "error": error, "gates": [dict(gate) for gate in gates]})
            if not as_json:
                out.print(Text(f"{status:5}", COLOURS[status]), plain(name), gate_summary(gates))
                if status == "fail":
                    out.print(plain(f"      {failures(gates)}"))
    if as_json:
        print_json(report)
    raise typer.Exit(max(_EXIT_CODES[str(entry["status"])] for entry in report))


def _gates(name: str, backend: str, tell: Callable[[str], None]) -> list[GateResult]:
    target = targets.load(name)
    return run_gates(target.candidate, target.parent, backend, lambda gate: tell(f"{name}: {gate}"))
