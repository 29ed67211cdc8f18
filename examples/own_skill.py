"""A skill of your own. Grow a lineage with it:

PYTHONPATH=examples terminal-gym evolve examples/own_seed.json --library own_skill --out runs/own
"""

from collections import Counter

from terminal_gym.authoring import Case, Format, Material, Rng, Role, Skill, Stage, World, rules, settle, table


class FailedLogins(Skill):
    name = "failed-logins"
    folder = "logins"
    material = Material("login record", "records", ".csv", Format.TABLE)
    about = Role.MACHINE
    genes = ("lockouts",)
    tools = ("awk",)

    def goal(self, stage: Stage) -> str:
        goal = f"Find the {stage.finds.noun} with the most logins marked `failed`, and how many. "
        return goal + rules(stage, lockouts="A login marked `locked` failed too.")

    def draw(self, stage: Stage, world: World, rng: Rng) -> Case:
        results = ["ok", "ok", "failed"] + ["locked"] * ("lockouts" in stage.genes)
        rows = [(rng.choice(world.names), rng.choice(results)) for _ in range(rng.between(200, 400))]

        def totals(genes: frozenset[str]) -> Counter[str]:
            counted = {"failed", "locked"} if "lockouts" in genes else {"failed"}
            return Counter(name for name, result in rows if result in counted)

        return Case(table(f"{stage.finds.noun},result", rows), settle(stage, totals))

    def solution(self, stage: Stage) -> str:
        pattern = "failed|locked" if "lockouts" in stage.genes else "failed"
        return f"""
            awk -F, '$2 ~ /{pattern}/ {{ n[$1]++ }} END {{ for (name in n) print name, n[name] }}' "$document" |
                sort -k2,2n | tail -n1
        """
