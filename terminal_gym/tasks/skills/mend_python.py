"""Mend a billing program until it follows its README on records that it has not seen."""

import json
from collections import Counter
from collections.abc import Sequence

from terminal_gym.tasks.kit import Program, leader, table, words
from terminal_gym.tasks.parts import Case, Format, Material, Role, Scene, Skill, Stage, Workspace, World
from terminal_gym.tasks.rng import Rng

_Row = tuple[str, str, str, int]
_Tariff = dict[str, dict[str, int]]

_README = """\
# bill.py

    python3 bill.py TARIFF.json USAGE.csv

Prints one line for each name in the usage record, in order of name: the name, a space, and its
bill in cents. The record has a header, then the columns date, name, item and quantity.

- Each name is billed by calendar month.
- In each month the first `free` units of an item cost nothing.
- The next `standard_units` cost `standard` each, and any beyond those cost `bulk` each.
- Prices are in tenths of a cent. A month's charges are added up, then rounded to a cent, halves up.
"""

_PROGRAM = Program(
    "bill.py",
    '''\
"""Price a usage record. README.md has the rules."""

import csv
import json
import sys
from collections import defaultdict


def read_usage(path):
    """Quantities by name, month and item."""
    usage = defaultdict(lambda: defaultdict(lambda: defaultdict(int)))
    with open(path, newline="") as file:
        rows = csv.reader(file)
        next(rows)
        for date, name, item, quantity in rows:
            usage[name][month_of(date)][item] += int(quantity)
    return usage


def month_of(date):
    year, month, day = date.split("-")
    return int(year), int(month)


def charge(quantity, price):
    billable = max(quantity - price["free"], 0)
    standard = min(billable, price["standard_units"])
    return standard * price["standard"] + (billable - standard) * price["bulk"]


def to_cents(tenths):
    return (tenths + 5) // 10


def main(tariff_path, usage_path):
    with open(tariff_path) as file:
        tariff = json.load(file)
    for name, months in sorted(read_usage(usage_path).items()):
        total = 0
        for items in months.values():
            total += to_cents(sum(charge(quantity, tariff[item]) for item, quantity in items.items()))
        print(name, total)


if __name__ == "__main__":
    main(*sys.argv[1:])
''',
    bug=("[item] += int(quantity)", "[item] = int(quantity)"),
    genes={
        "years": ("return int(year), int(month)", "return int(month)"),
        "allowance": ('max(quantity - price["free"], 0)', 'abs(quantity - price["free"])'),
        "rounding": ("(tenths + 5) // 10", "round(tenths / 10)"),
    },
)


class MendPython(Skill):
    name = "mend-python"
    folder = "billing"
    material = Material("usage record", "usage", ".csv", Format.TABLE)
    about = Role.ACCOUNT
    genes = tuple(_PROGRAM.genes)
    tools = ("python3",)

    def goal(self, stage: Stage) -> str:
        return (
            f"The bills from {stage.folder}/bill.py do not follow its README. Mend it; a copy of that folder will "
            f"be tried on other tariffs and records, in plain CSV. Then find the {stage.finds.noun} with the highest "
            f"bill in the {stage.about.noun}'s usage record, and that bill in cents."
        )

    def workspace(self, stage: Stage, world: World) -> Scene:
        tariff = json.dumps(_tariff(world.rng.stream("tariff")), indent=2) + "\n"
        return Scene({"README.md": _README, "bill.py": _PROGRAM.broken(stage), "tariff.json": tariff})

    def draw(self, stage: Stage, world: World, rng: Rng) -> Case:
        rows = _usage(rng, world.names, 140)
        bills = _bills(rows, _tariff(world.rng.stream("tariff")))
        return Case(table(f"date,{stage.finds.noun},item,quantity", rows), leader(bills))

    def solution(self, stage: Stage) -> str:
        return _PROGRAM.mend(stage) + 'python3 bill.py tariff.json "$document" | sort -k2,2n | tail -n1'

    def check(self, stage: Stage, world: World, case: Case, workspace: Workspace) -> dict[str, bool]:
        rng = world.rng.stream("unseen")
        tariff, rows = _tariff(rng), _usage(rng, [f"n{number:03d}" for number in range(100)], 2500)
        files = {
            "unseen.json": json.dumps(tariff),
            "unseen.csv": table(f"date,{stage.finds.noun},item,quantity", rows),
        }
        output = workspace.run("python3 bill.py unseen.json unseen.csv 2>/dev/null", files)
        expected = [[name, str(cents)] for name, cents in sorted(_bills(rows, tariff).items())]
        return {"unseen-record": words(output) == expected}


def _tariff(rng: Rng) -> _Tariff:
    return {
        item: {
            "free": rng.between(20, 60),
            "standard_units": rng.between(80, 200),
            "standard": 10 * rng.between(4, 9) + rng.choice((1, 3, 7, 9)),
            "bulk": rng.between(11, 37),
        }
        for item in ("compute", "storage", "transfer")
    }


def _usage(rng: Rng, names: Sequence[str], count: int) -> list[_Row]:
    months = ("2022-10", "2022-11", "2023-09", "2023-10", "2023-11")
    items = ("compute", "storage", "transfer")
    return sorted(
        (
            f"{rng.choice(months)}-{rng.between(1, 28):02d}",
            rng.choice(names),
            rng.choice(items),
            rng.between(1, 150),
        )
        for _ in range(count)
    )


def _bills(rows: list[_Row], tariff: _Tariff) -> Counter[str]:
    used, tenths, cents = Counter[tuple[str, str, str]](), Counter[tuple[str, str]](), Counter[str]()
    for date, name, item, quantity in rows:
        used[name, date[:7], item] += quantity
    for (name, month, item), quantity in used.items():
        price = tariff[item]
        discounted = max(quantity - price["free"] - price["standard_units"], 0)
        full = max(quantity - price["free"], 0) * price["standard"]
        tenths[name, month] += full - discounted * (price["standard"] - price["bulk"])
    for (name, _), amount in tenths.items():
        cents[name] += amount // 10 + (amount % 10 >= 5)
    return cents
