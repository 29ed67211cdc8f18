"""Mend a Makefile so that it builds, rebuilds what has changed, and nothing else."""

from collections import Counter
from collections.abc import Sequence

from terminal_gym.tasks.kit import Program, is_ranking, leader, table
from terminal_gym.tasks.parts import Case, Format, Material, Scene, Skill, Stage, Workspace, World
from terminal_gym.tasks.rng import Rng

_Row = tuple[int, str, str, int]
_KINDS = ("demo", "internal", "priority", "regular", "retry", "sample", "trial")

_README = """\
# Order summary

`make` turns orders.csv into build/summary.txt: one line for each name, largest first, with the
units that it ordered. Orders of a kind that excluded.txt lists do not count.

What we rely on:

- It works in a clean copy, with no build folder.
- After orders.csv or excluded.txt changes, `make` brings the summary up to date.
- When nothing has changed, `make` leaves the summary untouched.
- While orders.csv holds a malformed line, `make` fails, every time that it is run.
"""

_FILTER = """\
BEGIN { FS = "," }
FILENAME == ARGV[1] { excluded[$1]; next }
FNR == 1 { next }
NF != 4 { print FILENAME ": line " FNR " is malformed" >"/dev/stderr"; exit 1 }
!($3 in excluded) { print $2, $4 }
"""

_PROGRAM = Program(
    "Makefile",
    """\
.DELETE_ON_ERROR:
.PHONY: all clean

all: build/summary.txt

build/kept.txt: orders.csv excluded.txt filter.awk | build
\tawk -f filter.awk excluded.txt orders.csv >$@

build/summary.txt: build/kept.txt total.awk
\tawk -f total.awk $< | sort -k2,2nr >$@

build:
\tmkdir -p build

clean:
\trm -rf build
""",
    bug=("\tawk -f total.awk", "        awk -f total.awk"),
    genes={
        "prerequisite": ("orders.csv excluded.txt filter.awk", "orders.csv filter.awk"),
        "append": ("orders.csv >$@", "orders.csv >>$@"),
        "half-written": (".DELETE_ON_ERROR:", ".SUFFIXES:"),
        "always": ("all: build/summary.txt", ".PHONY: build/summary.txt\nall: build/summary.txt"),
    },
)

# Files are aged by an hour between builds, so that nothing depends on the clock's resolution.
_TRIAL = """
    build() { make >/dev/null 2>&1; }
    summary() { build && cat build/summary.txt; echo ---; }
    age() { find . ! -type l -exec touch -r {} -d '-1 hour' {} ';'; }
    rm -rf build; summary
    age; before=$(stat -c %y build/summary.txt)
    build && [[ $before == "$(stat -c %y build/summary.txt)" ]] && echo idle; echo ---
    age; cat .excluded >excluded.txt; summary
    age; cat .orders >orders.csv; summary
    age; echo malformed >>orders.csv; build || build || echo refused
"""


class MendMakefile(Skill):
    name = "mend-makefile"
    folder = "summary"
    material = Material("order book", "orders", ".csv", Format.TABLE)
    genes = tuple(_PROGRAM.genes)
    tools = ("awk", "make")

    def goal(self, stage: Stage) -> str:
        return (
            f"The Makefile in {stage.folder} no longer does what its README promises. Mend it; a copy of that "
            f"folder will be tried on other orders. Then find the {stage.finds.noun} that tops the summary when the "
            f"{stage.about.noun}'s order book takes the place of the sample orders.csv, and its units."
        )

    def workspace(self, stage: Stage, world: World) -> Scene:
        return Scene(
            {
                "README.md": _README,
                "Makefile": _PROGRAM.broken(stage),
                "filter.awk": _FILTER,
                "total.awk": "{ units[$1] += $2 }\nEND { for (name in units) print name, units[name] }\n",
                "excluded.txt": _lines(self._excluded(world)),
                "orders.csv": _book(stage, _orders(world.rng.stream("example"), world.names)[:8]),
            }
        )

    def draw(self, stage: Stage, world: World, rng: Rng) -> Case:
        rows = _orders(rng, world.names)
        return Case(_book(stage, rows), leader(_units(rows, self._excluded(world))))

    def solution(self, stage: Stage) -> str:
        on_a_copy = 'copy=$(mktemp -d); cp -r . "$copy"; cat "$document" >"$copy/orders.csv"; cd "$copy"'
        return f"{_PROGRAM.mend(stage)}({on_a_copy}; make -s >&2; head -n1 build/summary.txt)"

    def check(self, stage: Stage, world: World, case: Case, workspace: Workspace) -> dict[str, bool]:
        rng = world.rng.stream("unseen")
        first, second, kinds = _orders(rng, world.names), _orders(rng, world.names), rng.shuffled(_KINDS)
        files = {"orders.csv": _book(stage, first), "excluded.txt": _lines(kinds[:1])}
        files |= {".orders": _book(stage, second), ".excluded": _lines(kinds[:3])}
        built, idle, filtered, renewed, refused, *_ = workspace.run(_TRIAL, files).split("---\n") + [""] * 4
        return {
            "builds": is_ranking(built, _units(first, kinds[:1])),
            "stays-idle": idle.endswith("idle\n"),
            "rebuilds": is_ranking(filtered, _units(first, kinds[:3]))
            and is_ranking(renewed, _units(second, kinds[:3])),
            "keeps-failing": refused == "refused\n",
        }

    def _excluded(self, world: World) -> list[str]:
        return sorted(world.rng.stream("excluded").sample(_KINDS, 2))


def _orders(rng: Rng, names: Sequence[str]) -> list[_Row]:
    return [(7000 + number, rng.choice(names), rng.choice(_KINDS), rng.between(1, 400)) for number in range(110)]


def _book(stage: Stage, rows: list[_Row]) -> str:
    return table(f"order,{stage.finds.noun},kind,units", rows)


def _lines(words: Sequence[str]) -> str:
    return "".join(f"{word}\n" for word in words)


def _units(rows: list[_Row], excluded: Sequence[str]) -> Counter[str]:
    return sum((Counter({name: units}) for _, name, kind, units in rows if kind not in excluded), Counter())
