"""Total a ledger by payee."""

from collections import Counter
from typing import NamedTuple

from terminal_gym.tasks.kit import python, rules, settle, table
from terminal_gym.tasks.parts import Case, Format, Material, Role, Scene, Skill, Stage, World
from terminal_gym.tasks.rng import Rng

_SOLUTION = """
    import collections, csv, sys
    rows = list(csv.reader(open(sys.argv[1])))[1:]
    if "revisions" in GENES:
        rows = {row[0]: row for row in sorted(rows, key=lambda row: int(row[1]))}.values()
    cents = dict(csv.reader(open("rates.csv"))) if "currencies" in GENES else {}
    totals = collections.Counter()
    for _, _, name, kind, amount, currency in rows:
        sign = -1 if kind == "refund" and "refunds" in GENES else 1
        totals[name] += sign * int(amount) * int(cents.get(currency, 1))
    print(*totals.most_common(1)[0])
"""


class _Row(NamedTuple):
    entry: str
    revision: int
    name: str
    kind: str
    amount: int
    currency: str


class TotalLedger(Skill):
    name = "total-ledger"
    folder = "spending"
    material = Material("ledger", "ledgers", ".csv", Format.TABLE)
    about = Role.ACCOUNT
    genes = ("refunds", "revisions", "currencies")
    tools = ("python3",)

    def goal(self, stage: Stage) -> str:
        noun, unit = stage.finds.noun, "euro cents" if "currencies" in stage.genes else "euros"
        return (
            f"Total that ledger by {noun}. "
            + rules(
                stage,
                refunds="Refunds are subtracted.",
                revisions="Only an entry's highest revision stands.",
                currencies=f"Convert at the rates in {stage.folder}/rates.csv.",
            )
            + f"Find the {noun} with the highest total, and that total in {unit}."
        )

    def workspace(self, stage: Stage, world: World) -> Scene:
        if "currencies" not in stage.genes:
            return Scene()
        return Scene({"rates.csv": table("currency,euro_cents_per_unit", self._rates(world).items())})

    def draw(self, stage: Stage, world: World, rng: Rng) -> Case:
        rates, rows = self._rates(world), []
        for number in range(rng.between(70, 130)):
            kind = "refund" if "refunds" in stage.genes and rng.chance(0.15) else "payment"
            currency = rng.choice(list(rates)) if "currencies" in stage.genes else "EUR"
            revised = "revisions" in stage.genes and rng.chance(0.25)
            for revision in rng.sample(range(1, 13), rng.between(2, 3)) if revised else [1]:
                name, amount = rng.choice(world.names), rng.between(5, 900)
                rows.append(_Row(f"E{4000 + number}", revision, name, kind, amount, currency))

        def totals(genes: frozenset[str]) -> Counter[str]:
            latest, spent = Counter[str](), Counter[str]()
            for row in rows:
                latest[row.entry] = max(latest[row.entry], row.revision)
            for row in rows:
                if "revisions" not in genes or row.revision == latest[row.entry]:
                    value = row.amount * (rates[row.currency] if "currencies" in genes else 1)
                    spent[row.name] += -value if "refunds" in genes and row.kind == "refund" else value
            return spent

        header = f"entry,revision,{stage.finds.noun},kind,amount,currency"
        return Case(table(header, rng.shuffled(rows)), settle(stage, totals))

    def solution(self, stage: Stage) -> str:
        return python(_SOLUTION, '"$document"', stage=stage)

    def _rates(self, world: World) -> dict[str, int]:
        rng = world.rng.stream("rates")
        return {
            "EUR": 100,
            "GBP": rng.between(110, 122),
            "USD": rng.between(85, 97),
            "SEK": rng.between(8, 10),
        }
