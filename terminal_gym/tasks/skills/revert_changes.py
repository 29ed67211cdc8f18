"""Undo the rejected changes in a shared repository, without rewriting its history."""

from collections import Counter
from itertools import combinations
from typing import NamedTuple

from terminal_gym.tasks.kit import Commit, git_import, git_stream, leader, rules, some_day, words
from terminal_gym.tasks.parts import (
    Case,
    Format,
    Material,
    Redraw,
    Role,
    Scene,
    Skill,
    Stage,
    Workspace,
    World,
)
from terminal_gym.tasks.rng import Rng

_RESOURCES = ("cores", "disk", "memory", "queues")
_README = "Each file under quotas/ holds one number.\n"
_DRAFT = "Draft, not to be committed yet: quotas will be reviewed monthly."

_PROBE = f"""
    exec 2>/dev/null
    mv .original /tmp/stream; {git_import("/tmp/stream", "/tmp/original")}
    export GIT_NO_REPLACE_OBJECTS=1 GIT_GRAFT_FILE=/dev/null
    original=$(git -C /tmp/original rev-parse main) quotas=$(git -C /tmp/original ls-files quotas)
    cd config || exit
    git merge-base --is-ancestor "$original" main && echo descends; echo ---
    for path in $quotas; do echo "$path" $(git cat-file blob "main:$path") $(cat "$path"); done; echo ---
    git rev-list --full-history "$original..main" -- README; echo ---
    cat README
"""


class _Change(NamedTuple):
    id: str
    path: str
    value: int


class RevertChanges(Skill):
    name = "revert-changes"
    folder = "quotas"
    material = Material("review log", "reviews", ".log", Format.LOG)
    about = Role.MACHINE
    genes = ("appeals", "superseded", "draft")
    tools = ("awk", "git")

    def goal(self, stage: Stage) -> str:
        return (
            f"The changes that this log rejects were committed to the repository {stage.folder}/config all the "
            "same. Undo them on main without rewriting history, which others have pulled, and keep every other "
            "change. "
            + rules(
                stage,
                appeals="A change's last verdict stands.",
                superseded="Each quota must end at the value set by its last change that was not rejected.",
                draft="A colleague's unfinished edit in the work tree must stay there, uncommitted.",
            )
            + f"Then find the {stage.finds.noun} whose quotas add up to the most, and that sum."
        )

    def workspace(self, stage: Stage, world: World) -> Scene:
        script = git_import(".history", "config") + f"echo '{_DRAFT}' >>config/README" * ("draft" in stage.genes)
        return Scene({".history": self._stream(stage, world)}, script)

    def draw(self, stage: Stage, world: World, rng: Rng) -> Case:
        changes = self._history(stage, world)[1]
        verdicts = [(change.id, rng.chance(0.4)) for change in rng.shuffled(changes)]
        if "appeals" in stage.genes:
            verdicts += [(change, not rejected) for change, rejected in rng.sample(verdicts, 6)]
        day = f"{some_day(rng):%Y-%m-%d}"
        log = "".join(
            f"{day}T{9 + number // 6:02d}:{number % 6}0:00Z {change} {'rejected' if rejected else 'approved'}\n"
            for number, (change, rejected) in enumerate(verdicts)
        )
        quotas = self._quotas(stage, world, log)
        first_verdicts_only = self._quotas(stage, world, "".join(reversed(log.splitlines(True))))
        rejected = {change for change, rejected in dict(verdicts).items() if rejected}
        overtaken = any(
            earlier.id in rejected and earlier.path == later.path and later.id not in rejected
            for earlier, later in combinations(changes, 2)
        )
        if quotas == self._quotas(stage, world, "") or ("superseded" in stage.genes and not overtaken):
            raise Redraw("nothing hard to undo")
        if "appeals" in stage.genes and quotas == first_verdicts_only:
            raise Redraw("no appeal matters")
        totals = Counter[str]()
        for path, value in quotas.items():
            totals[path.split("/")[1]] += value
        return Case(log, leader(totals))

    def solution(self, stage: Stage) -> str:
        first_only = "" if "appeals" in stage.genes else "!($2 in verdict)"
        keep_later = 'git checkout -q "$commit" -- "$path"' if "superseded" in stage.genes else ":"
        return f"""
            awk '{first_only} {{ verdict[$2] = $3 }} END {{ for (id in verdict) print id, verdict[id] }}' \\
                "$document" >/tmp/verdicts
            cd config
            declare -A undone
            git log --reverse --format='%H %(trailers:key=Change-Id,valueonly,separator=)' >/tmp/changes
            while read -r commit id; do
                path=$(git diff-tree --no-commit-id --name-only -r "$commit")
                if grep -qx "$id rejected" /tmp/verdicts; then
                    [[ ${{undone[$path]-}} ]] || git checkout -q "$commit^" -- "$path"
                    undone[$path]=yes
                elif [[ $id ]]; then
                    {keep_later}
                fi
            done </tmp/changes
            git commit -q {"" if "draft" in stage.genes else "--all"} -m 'Undo the rejected changes'
            grep -r . quotas | awk -F'[/:]' '{{ sum[$2] += $4 }} END {{ for (name in sum) print name, sum[name] }}' |
                sort -k2,2n | tail -n1
        """

    def check(self, stage: Stage, world: World, case: Case, workspace: Workspace) -> dict[str, bool]:
        output = workspace.run(_PROBE, {".original": self._stream(stage, world)})
        descends, quotas, readme_commits, readme, *_ = output.split("---\n") + [""] * 3
        expected = sorted(self._quotas(stage, world, case.document).items())
        return {
            "history-kept": descends == "descends\n",
            # Each value twice: as committed, and as checked out.
            "undone": words(quotas) == [[path, str(value), str(value)] for path, value in expected],
            "rest-kept": not readme_commits and readme == _README + f"{_DRAFT}\n" * ("draft" in stage.genes),
        }

    def _history(self, stage: Stage, world: World) -> tuple[dict[str, int], list[_Change]]:
        """The first values, and the changes in order. No value occurs twice."""
        rng = world.rng.stream("history")
        paths = [f"quotas/{name}/{resource}" for name in world.names for resource in _RESOURCES]
        touched = rng.shuffled(paths + rng.sample(paths, 10 if "superseded" in stage.genes else 0))
        values, ids = iter(rng.shuffled(range(100, 700))), iter(rng.shuffled(range(100, 400)))
        return {path: next(values) for path in paths}, [
            _Change(f"I{next(ids)}", path, next(values)) for path in touched
        ]

    def _stream(self, stage: Stage, world: World) -> bytes:
        first, changes = self._history(stage, world)
        files = {path: b"%d\n" % value for path, value in first.items()} | {"README": _README.encode()}
        commits = (
            Commit(f"Adjust {path}\n\nChange-Id: {change}\n", {path: b"%d\n" % value})
            for change, path, value in changes
        )
        return git_stream([Commit("Import the quotas", files), *commits], some_day(world.rng.stream("day")))

    def _quotas(self, stage: Stage, world: World, log: str) -> dict[str, int]:
        first, changes = self._history(stage, world)
        verdicts = dict(line.split()[1:] for line in log.splitlines())
        return first | {change.path: change.value for change in changes if verdicts.get(change.id) != "rejected"}
