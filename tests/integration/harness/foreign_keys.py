"""Random graphs of foreign keys, and traffic that makes them cascade.

Values come from small domains, so that most rows find their parents. The server refuses many of the
statements, which is part of the traffic. A table whose name starts with `_` is not captured."""

from dataclasses import dataclass, field

import pymysql

# Each list has spellings that are equal under the tables' collation.
WORDS = [["a", "A", "á"], ["bb", "Bb", "bb "], ["cé", "CE"], ["d"], ["é", "E "], ["f f", "F F"]]
DOMAINS = {
    "INT": [[str(number)] for number in (-2, 0, 1, 2, 3, 300, 70000)],
    "VARCHAR(8)": [[f"'{word}'" for word in words] for words in WORDS],
    "DATE": [[f"'2024-02-2{day}'"] for day in range(4)],
}
KEYS = [["INT"], ["INT"], ["VARCHAR(8)"], ["DATE", "VARCHAR(8)"]]


@dataclass
class Table:
    name: str
    columns: dict = field(default_factory=dict)  # the type of each
    key: list = field(default_factory=list)
    clauses: list = field(default_factory=list)
    links: list = field(default_factory=list)  # each parent, with this table's columns for it

    def create(self):
        key = [f"PRIMARY KEY ({', '.join(self.key)})"] if self.key else []
        parts = [*(f"{name} {kind}" for name, kind in self.columns.items()), *key, *self.clauses]
        return f"CREATE TABLE {self.name} ({', '.join(parts)}) COLLATE utf8mb4_general_ci"


class Schema:
    def __init__(self, random, size=7, prefix="t"):
        self.random, self.tables = random, []
        for number in range(size):
            is_hidden = number < size - 2 and random.random() < 0.3
            self.add_table(f"{'_' * is_hidden}{prefix}{number}")

    def add_table(self, name):
        random, table = self.random, Table(name)
        parents = [other for other in self.tables if other.key]
        is_keyless = parents and random.random() < 0.2
        for number, kind in enumerate(random.choice(KEYS)):
            table.columns[f"k{number}"] = kind
        table.key = [] if is_keyless else list(table.columns)
        table.columns["v"] = "INT"
        for number in range(random.choice([1, 1, 2]) if parents else 0):
            joins_key = number == 0 and len(table.key) == 1 and random.random() < 0.3
            self.add_link(table, random.choice(parents[-3:]), joins_key)
        if table.key and random.random() < 0.3:
            self.add_link(table, table, False)
        self.tables.append(table)

    def add_link(self, table, parent, joins_key):
        columns = [f"f{len(table.links)}_{name}" for name in parent.key]
        referenced = ", ".join(parent.key)
        table.columns |= zip(columns, [parent.columns[name] for name in parent.key], strict=True)
        actions = ["CASCADE"] if joins_key else ["CASCADE", "CASCADE", "SET NULL"]
        on_delete, on_update = self.random.choice(actions), self.random.choice(actions)
        table.clauses.append(
            f"FOREIGN KEY ({', '.join(columns)}) REFERENCES {parent.name} ({referenced})"
            f" ON DELETE {on_delete} ON UPDATE {on_update}"
        )
        table.links.append((parent, columns))
        table.key += columns if joins_key else []

    def value(self, table, column):
        if column not in table.key and self.random.random() < 0.15:
            return "NULL"
        return self.random.choice(self.random.choice(DOMAINS[table.columns[column]]))

    def insert(self, table, count, verb="INSERT IGNORE"):
        rows = (", ".join(self.value(table, name) for name in table.columns) for _ in range(count))
        return f"{verb} INTO {table.name} VALUES ({'), ('.join(rows)})"

    def setup(self):
        return [table.create() for table in self.tables]

    def fill(self):
        return [self.insert(table, 40) for table in self.tables]

    def statement(self, joins=True):
        random = self.random
        table = random.choice(self.tables)
        column = random.choice(table.key or list(table.columns))
        where = f"{table.name}.{column} <=> {self.value(table, column)}"
        order = f"ORDER BY {', '.join(table.key or table.columns)}"
        changed = random.choice([column, column, *table.columns])
        kind = random.choice(["insert"] * 4 + ["delete", "update", "update", "replace", "join"])
        if kind == "insert":
            return self.insert(table, 25)
        if kind == "replace":
            return self.insert(table, 1, "REPLACE")
        if kind == "update":
            assignment = f"{changed} = {self.value(table, changed)}"
            return f"UPDATE {table.name} SET {assignment} WHERE {where} {order}"
        if kind == "delete" or not joins or not table.links or table.links[0][0] is table:
            return f"DELETE FROM {table.name} WHERE {where} {order}"
        parent, columns = table.links[0]
        pairs = zip(columns, parent.key, strict=True)
        on = " AND ".join(f"{table.name}.{own} = p.{other}" for own, other in pairs)
        tables = " STRAIGHT_JOIN ".join(random.sample([table.name, f"{parent.name} p"], 2))
        if random.random() < 0.5:
            return f"DELETE {table.name}, p FROM {tables} ON {on} WHERE {where}"
        assignments = f"p.k0 = {self.value(parent, 'k0')}, {table.name}.v = 5"
        return f"UPDATE {tables} ON {on} SET {assignments} WHERE {where}"

    def transaction(self):
        statements = [self.statement() for _ in range(self.random.choice([1, 1, 3]))]
        if self.random.random() < 0.05:
            return ["SET foreign_key_checks = 0", *statements, "SET foreign_key_checks = 1"]
        return statements


def attempt(db, statement):
    """Says whether the server took the statement."""
    try:
        db.sql(statement)
        return True
    except (pymysql.IntegrityError, pymysql.OperationalError) as error:
        if error.args[0] >= 2000 and error.args[0] < 3000:  # the client's own
            raise
        return False


def run_traffic(db, schema, transactions):
    for _ in range(transactions):
        db.sql("BEGIN")
        for statement in schema.transaction():
            attempt(db, statement)
        db.sql("COMMIT")
