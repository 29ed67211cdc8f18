"""Merge a database's duplicate accounts, and make the database itself keep them out."""

import json
from collections import Counter

from terminal_gym.tasks.kit import leader, python, rules, table
from terminal_gym.tasks.parts import Case, Format, Material, Role, Scene, Skill, Stage, Workspace, World
from terminal_gym.tasks.rng import Rng

_Account = tuple[int, str, int]

_CREATE = '''
    import json, os, sqlite3
    accounts, notes = json.load(open(".rows"))
    os.remove(".rows")
    db = sqlite3.connect("credit.db")
    db.executescript("""
        PRAGMA synchronous = OFF;
        CREATE TABLE accounts (id INTEGER PRIMARY KEY, name TEXT NOT NULL, balance INTEGER NOT NULL);
        CREATE TABLE notes (id INTEGER PRIMARY KEY, account_id INTEGER REFERENCES accounts (id), text TEXT);
    """)
    db.executemany("INSERT INTO accounts VALUES (?, ?, ?)", accounts)
    db.executemany("INSERT INTO notes VALUES (?, ?, ?)", notes)
    db.commit()
'''

_SOLUTION = '''
    import csv, sqlite3, sys
    db = sqlite3.connect("credit.db")
    same = "COLLATE NOCASE" if "capitals" in GENES else ""
    floor = "CHECK (balance >= 0)" if "floor" in GENES else ""
    if "notes" in GENES:
        db.execute(f"""UPDATE notes SET account_id = (
            SELECT min(kept.id) FROM accounts AS kept, accounts AS old
            WHERE old.id = notes.account_id AND kept.name = old.name {same})""")
    db.executescript(f"""
        CREATE TABLE new (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE {same}, balance INTEGER NOT NULL {floor});
        INSERT INTO new SELECT min(id), name, sum(balance) FROM accounts GROUP BY name {same};
        DROP TABLE accounts;
        ALTER TABLE new RENAME TO accounts;
    """)
    for _, name, amount in list(csv.reader(open(sys.argv[1])))[1:]:
        db.execute("UPDATE accounts SET balance = balance + ? WHERE name = ?", (int(amount), name))
    db.commit()
    print(*db.execute("SELECT lower(name), balance FROM accounts ORDER BY balance DESC").fetchone())
'''

_PROBE = """
    import sqlite3, sys
    db = sqlite3.connect("credit.db")
    db.execute("PRAGMA foreign_keys = ON")
    print([list(row) for row in db.execute("SELECT id, lower(name), balance FROM accounts ORDER BY id")])
    print([list(row) for row in db.execute("SELECT id, account_id, text FROM notes ORDER BY id")])

    def changes(statement, *values):
        try:
            return db.execute(statement, values).rowcount > 0
        except sqlite3.Error:
            return False
        finally:
            db.rollback()

    insert = "INSERT INTO accounts (name, balance) VALUES (?, ?)"
    (name,), (other,) = db.execute("SELECT name FROM accounts LIMIT 2").fetchall()
    db.execute(insert, (sys.argv[1], 0))
    add_note = "INSERT INTO notes (account_id, text) SELECT id, 'new' FROM accounts WHERE name = ? AND id NOTNULL"
    print(changes(add_note, sys.argv[1]) and changes("UPDATE accounts SET balance = balance + 1"))
    for twin in (name, name.swapcase()):
        print(changes(insert, twin, 5) or changes("UPDATE accounts SET name = ? WHERE name = ?", twin, other))
    print(changes(insert, sys.argv[1], -1) or changes("UPDATE accounts SET balance = -1"))
"""


class MigrateDatabase(Skill):
    name = "migrate-database"
    folder = "credit"
    material = Material("list of credits", "pending", ".csv", Format.TABLE)
    finds = Role.ACCOUNT
    genes = ("capitals", "notes", "floor")
    tools = ("python3",)

    def goal(self, stage: Stage) -> str:
        noun = stage.finds.noun
        return (
            f"Those credits belong in the SQLite database {stage.folder}/credit.db, where a {noun} may have several "
            "accounts. Merge these into the one with the lowest id, adding up their balances, and make the database "
            "refuse a second account under one name, without breaking anything else in it. "
            + rules(
                stage,
                capitals="Names that differ only in capitals are one name, and any spelling will do.",
                notes="Every note must end up with the merged account.",
                floor="The database must also refuse a negative balance.",
            )
            + f"Add the {stage.about.noun}'s credits to the balances, once. Then find the {noun} with the highest "
            "balance, and that balance."
        )

    def workspace(self, stage: Stage, world: World) -> Scene:
        return Scene({".rows": json.dumps(self._rows(stage, world))}, python(_CREATE))

    def draw(self, stage: Stage, world: World, rng: Rng) -> Case:
        credits = [(f"C{300 + number}", rng.choice(world.names), rng.between(1, 700)) for number in range(40)]
        document = table(f"credit,{stage.finds.noun},amount", credits)
        return Case(document, leader(self._balances(stage, world, document)))

    def solution(self, stage: Stage) -> str:
        return python(_SOLUTION, '"$document"', stage=stage)

    def check(self, stage: Stage, world: World, case: Case, workspace: Workspace) -> dict[str, bool]:
        accounts, notes = self._rows(stage, world)
        name_of = {number: name.lower() for number, name, _ in accounts}
        kept = {name: number for number, name in reversed(name_of.items())}
        balances = self._balances(stage, world, case.document)
        newcomer = f"new-{world.rng.stream('unseen').between(0, 10**6)}"
        output = workspace.run(f"exec 2>/dev/null\n{python(_PROBE, newcomer)}")
        rows, links, usable, twin, capitals, negative, *_ = output.splitlines() + [""] * 6
        results = {
            "merged": rows == str(sorted([kept[name], name, balances[name]] for name in kept)),
            "notes-kept": links == str([[number, kept[name_of[owner]], text] for number, owner, text in notes]),
            "still-usable": usable == "True",
            "refuses-twins": twin == "False" and (capitals == "False" or "capitals" not in stage.genes),
        }
        return results | ({"refuses-debt": negative == "False"} if "floor" in stage.genes else {})

    def _rows(self, stage: Stage, world: World) -> tuple[list[_Account], list[tuple[int, int, str]]]:
        rng = world.rng.stream("rows")
        spellings = (str.lower, str.upper, str.title) if "capitals" in stage.genes else (str.lower,) * 3
        names = rng.shuffled(spell(name) for name in world.names for spell in spellings)
        accounts = [(number, name, rng.between(0, 900)) for number, name in enumerate(names, rng.between(1, 500))]
        noted = rng.shuffled(accounts * 2) if "notes" in stage.genes else []
        return accounts, [(number, row[0], f"called about invoice {number}") for number, row in enumerate(noted, 1)]

    def _balances(self, stage: Stage, world: World, document: str) -> Counter[str]:
        balances = Counter[str]()
        for _, name, balance in self._rows(stage, world)[0]:
            balances[name.lower()] += balance
        for line in document.splitlines()[1:]:
            _, name, amount = line.split(",")
            balances[name] += int(amount)
        return balances
