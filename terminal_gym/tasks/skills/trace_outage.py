"""Follow a graph of jobs to see whose outage would stop the most."""

from dataclasses import dataclass

from terminal_gym.tasks.kit import python, rules, settle
from terminal_gym.tasks.parts import Case, Format, Material, Role, Skill, Stage, World
from terminal_gym.tasks.rng import Rng

_VERBS = ("fetch", "clean", "index", "merge", "score", "pack", "audit", "sync")

_SOLUTION = """
    import sys
    jobs = {}
    for line in open(sys.argv[1]):
        job, owner, *words = line.split()
        needs = next((word[6:] for word in words if word.startswith("needs=")), "")
        groups = [group.split("|") for group in needs.replace("|", "|" if "fallbacks" in GENES else ",").split(",")]
        if "overrides" in GENES or job not in jobs:
            jobs[job] = (owner.split("=")[1], groups, "paused" in words and "paused" in GENES)

    def stopped_by(down):
        stopped, count = set(), -1
        while count < len(stopped):
            count = len(stopped)
            for job, (owner, groups, paused) in jobs.items():
                if not paused and (owner == down or any(stopped.issuperset(group) for group in groups)):
                    stopped.add(job)
        return count

    worst = max({owner for owner, _, _ in jobs.values()}, key=stopped_by)
    print(worst, stopped_by(worst))
"""


@dataclass(frozen=True)
class _Job:
    name: str
    owner: str
    needs: list[list[str]]
    paused: bool


class TraceOutage(Skill):
    name = "trace-outage"
    folder = "outage"
    material = Material("job schedule", "schedules", ".txt", Format.OTHER)
    finds = Role.MACHINE
    genes = ("fallbacks", "paused", "overrides")
    tools = ("python3",)

    def goal(self, stage: Stage) -> str:
        noun = stage.finds.noun
        return (
            f"When a {noun} goes down its jobs fail, and so does any job with a failed one among its "
            "comma-separated needs. "
            + rules(
                stage,
                fallbacks="A need written `a|b` is met by either job.",
                paused="A paused job never fails, since its last result is used in its place.",
                overrides="Where a job is defined twice, the later line replaces the earlier.",
            )
            + f"Find the {noun} whose outage alone would fail the most jobs, and how many."
        )

    def draw(self, stage: Stage, world: World, rng: Rng) -> Case:
        names = [f"{rng.choice(_VERBS)}-{number}" for number in rng.shuffled(range(rng.between(70, 160)))]

        def define(index: int) -> _Job:
            width = 2 if "fallbacks" in stage.genes else 1
            groups = rng.between(0, 2) if index >= 12 else 0
            needs = [rng.sample(names[:index], rng.between(1, width)) for _ in range(groups)]
            return _Job(names[index], rng.choice(world.names), needs, "paused" in stage.genes and rng.chance(0.12))

        first = [define(index) for index in range(len(names))]
        second = [define(index) for index in range(len(names)) if "overrides" in stage.genes and rng.chance(0.15)]

        def totals(genes: frozenset[str]) -> dict[str, int]:
            jobs = {job.name: job for job in first + second * ("overrides" in genes)}
            causes: dict[str, set[str]] = {}
            for job in jobs.values():  # a job needs only jobs before it
                combine = set.intersection if "fallbacks" in genes else set.union
                inherited = (combine(*(causes[name] for name in group)) for group in job.needs)
                causes[job.name] = set() if job.paused and "paused" in genes else {job.owner}.union(*inherited)
            return {name: sum(name in found for found in causes.values()) for name in world.names}

        def line(job: _Job) -> str:
            needs = " needs=" + ",".join(map("|".join, job.needs)) if job.needs else ""
            return f"{job.name} {stage.finds.noun}={job.owner}{needs}{' paused' * job.paused}\n"

        return Case("".join(map(line, rng.shuffled(first) + second)), settle(stage, totals))

    def solution(self, stage: Stage) -> str:
        return python(_SOLUTION, '"$document"', stage=stage)
