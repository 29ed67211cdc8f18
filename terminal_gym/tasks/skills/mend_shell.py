"""Mend a bash script that has the classic mistakes of its kind."""

from collections import Counter
from collections.abc import Sequence

from terminal_gym.tasks.kit import Program, is_ranking, leader
from terminal_gym.tasks.parts import Case, Format, Material, Role, Scene, Skill, Stage, Workspace, World
from terminal_gym.tasks.rng import Rng

_FOLDERS = ("exports", "old reports", "cache", "q3 results.d", "uploads")
_FILES = ("summary.csv", "draft 2.tmp", "index.db", "notes.tmp.txt", "scratch.tmp", "final copy.pdf", "wtmp")

_README = """\
# usage.sh

    bash usage.sh LISTING

Each line of a listing is an owner, a size in kilobytes (decimal, padded with zeros) and a path,
which may hold spaces. Some listings lack the final newline.

Prints one line for each owner, largest first: the owner, a space, and the kilobytes in all.
Files whose path ends in `.tmp` do not count.
"""

_PROGRAM = Program(
    "usage.sh",
    """\
#!/bin/bash
# Disk usage by owner. README.md has the rules.

declare -A total

tally() {
    while read -r owner size path || [[ $owner ]]; do
        [[ $path == *.tmp ]] && continue
        total[$owner]=$((${total[$owner]:-0} + 10#$size))
    done
}

tally <"$1"

for owner in "${!total[@]}"; do
    echo "$owner ${total[$owner]}"
done | sort -k2,2nr
""",
    bug=('tally <"$1"', 'cat "$1" | tally'),
    genes={
        "octal": ("+ 10#$size", "+ size"),
        "spaces": ("owner size path", "owner size path rest"),
        "last-line": (" || [[ $owner ]]; do", " && [[ $owner ]]; do"),
        "order": ("sort -k2,2nr", "sort -k2,2r"),
    },
)


class MendShell(Skill):
    name = "mend-shell"
    folder = "disk"
    material = Material("disk listing", "listings", ".txt", Format.OTHER)
    about = Role.MACHINE
    finds = Role.ACCOUNT
    genes = tuple(_PROGRAM.genes)

    def goal(self, stage: Stage) -> str:
        return (
            f"The script {stage.folder}/usage.sh no longer does what its README says. Mend it; a copy of that "
            f"folder will be tried on other listings, in plain text. Then find the {stage.finds.noun} that uses the "
            f"most space by those rules in the {stage.about.noun}'s listing, and how many kilobytes."
        )

    def workspace(self, stage: Stage, world: World) -> Scene:
        return Scene({"README.md": _README, "usage.sh": _PROGRAM.broken(stage)})

    def draw(self, stage: Stage, world: World, rng: Rng) -> Case:
        listing, totals = _listing(rng, [(rng.choice(world.names), rng.between(1, 9000)) for _ in range(120)])
        return Case(listing, leader(totals))

    def solution(self, stage: Stage) -> str:
        return _PROGRAM.mend(stage) + 'bash usage.sh "$document" | sort -k2,2n | tail -n1'

    def check(self, stage: Stage, world: World, case: Case, workspace: Workspace) -> dict[str, bool]:
        rng = world.rng.stream("unseen")
        owners = rng.sample(stage.finds.names, 5)
        # Totals of different lengths, and all small enough for any awk to print in full.
        sizes = [(owner, rng.between(10**rank, 2 * 10**rank)) for rank, owner in enumerate(owners) for _ in range(30)]
        listing, totals = _listing(rng, rng.shuffled(sizes))
        last = [(owners[0], 95 - totals[owners[0]]), (owners[1], 1)]  # 95 sorts wrongly as text
        listing += "\n".join(f"{owner} {size:09d} /data/last.db" for owner, size in last)
        totals.update(dict(last))
        output = workspace.run("bash usage.sh unseen.txt 2>/dev/null", {"unseen.txt": listing})
        return {"unseen-listing": is_ranking(output, totals)}


def _listing(rng: Rng, sizes: Sequence[tuple[str, int]]) -> tuple[str, Counter[str]]:
    listing, totals = "", Counter[str]()
    for number, (owner, size) in enumerate(sizes):
        path = f"/data/{rng.choice(_FOLDERS)}/{number}-{rng.choice(_FILES)}"
        listing += f"{owner} {size:09d} {path}\n"
        totals[owner] += 0 if path.endswith(".tmp") else size
    return listing, totals
