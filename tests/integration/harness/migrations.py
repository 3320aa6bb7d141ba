"""Random writes, and random DDL and foreign keys that change rows without logging them. The server
refuses some.

No column is renamed, and a name that is added is never used twice, so that a consumer of events can
follow without being told of schema changes."""

import contextlib
import itertools

import pymysql

from harness.oracle import table_names

NAMES = ["a", "b", "c", "d", "e"]
TYPES = {
    "id": ["INT", "BIGINT", "SMALLINT"],
    "fee": ["DECIMAL(8,3)", "DECIMAL(8,1)", "DECIMAL(12,5)", "DECIMAL(3,1)", "DOUBLE", "INT"],
    "name": ["VARCHAR(20)", "VARCHAR(3)", "CHAR(20)", "VARCHAR(20) CHARSET ascii", "VARCHAR(99)"],
    "at": ["DATETIME(3)", "DATETIME", "DATETIME(6)", "DATE", "TIMESTAMP(3) NULL"],
    "n": ["INT", "TINYINT", "INT NOT NULL", "BIGINT UNSIGNED", "VARCHAR(9)"],
}
ADDED = ["INT", "INT NOT NULL DEFAULT 7", "DATETIME DEFAULT NOW()", "BIGINT AS (id * 2) STORED"]
PARTITIONS = [
    "HASH (id) PARTITIONS 3",
    "RANGE (id) (PARTITION p0 VALUES LESS THAN (15), PARTITION p1 VALUES LESS THAN (30), "
    "PARTITION p2 VALUES LESS THAN MAXVALUE)",
]
KEYS = 45


class Migrator:
    def __init__(self, db, chance):
        self.db, self.chance, self.numbers = db, chance, itertools.count()
        self.log = []

    def one(self, choices):
        return self.chance.choice(list(choices))

    def sql(self, *statements):
        """Stops at the first that is refused."""
        for statement in statements:
            self.db.sql(statement)
            self.log.append(statement)

    def columns(self, table):
        """Those that can be written."""
        listed = self.db.sql(f"SHOW COLUMNS FROM {table}")
        return [row[0] for row in listed if "STORED" not in row[5]]

    def free_name(self):
        return self.one([name for name in NAMES if name not in table_names(self.db)] or NAMES)

    def create(self, _=None):
        columns = ", ".join(f"{name} {types[0]}" for name, types in TYPES.items())
        table = self.free_name()
        by = self.one(["", "", "", *(f"PARTITION BY {by}" for by in PARTITIONS)])
        self.sql(f"CREATE TABLE {table} ({columns}, PRIMARY KEY (id)) {by}")
        self.insert(table, 12)

    def insert(self, table, count):
        number = self.chance.randrange
        rows = (
            f"({number(KEYS)}, {number(999999) / 1000}, '{self.one(['é', 'word', 'x '])}', "
            f"'2030-01-02 03:04:05.{number(1000)}', {self.one(['NULL', -1, 300, number(9)])})"
            for _ in range(count)
        )
        self.sql(f"INSERT IGNORE INTO {table} ({', '.join(TYPES)}) VALUES {', '.join(rows)}")

    def write(self, table):
        self.insert(table, 4)
        some = f"WHERE id % 9 = {self.chance.randrange(9)}"
        changes = [f"UPDATE {table} SET n = 1", f"UPDATE {table} SET id = id + {KEYS}"]
        self.sql(f"{self.one([*changes, *[f'DELETE FROM {table}'] * 2])} {some}")

    def relate(self, table):
        """Rows without a parent stay, since the constraint is added unchecked."""
        parent, actions = self.one(table_names(self.db)), ["CASCADE", "CASCADE", "SET NULL"]
        self.sql(
            "SET foreign_key_checks = 0",
            f"ALTER TABLE {table} ADD CONSTRAINT f{next(self.numbers)} FOREIGN KEY (n) REFERENCES "
            f"{parent} (id) ON DELETE {self.one(actions)} ON UPDATE {self.one(actions)}",
            "SET foreign_key_checks = 1",
            f"UPDATE IGNORE {table} SET n = id DIV 2 WHERE id % 3",
            f"DELETE FROM {parent} WHERE id % 4 = {self.chance.randrange(4)}",
        )

    def clause(self, table):
        column = self.one(TYPES)
        added = [name for name in self.columns(table) if name not in TYPES]
        return self.one(
            [
                *[f"MODIFY {column} {self.one(TYPES[column])}"] * 4,
                f"ADD c{next(self.numbers)} {self.one(ADDED)}",
                f"DROP {self.one(added)}" if added else "FORCE",
                f"CONVERT TO CHARSET {self.one(['utf8mb4', 'latin1'])}",
                "ADD UNIQUE KEY u (n)",
                "DROP KEY u",
            ]
        )

    def alter(self, table):
        ignore = self.one(["", "", "IGNORE" * self.db.mariadb])
        self.sql(f"ALTER {ignore} TABLE {table} {self.clause(table)}")

    def partition(self, table):
        part = f"PARTITION p{self.chance.randrange(3)}"
        clauses = [f"DROP {part}", f"TRUNCATE {part}", f"PARTITION BY {self.one(PARTITIONS)}"]
        self.sql(f"ALTER TABLE {table} {self.one(clauses)}")

    def copy(self, table, into, where=""):
        shared = ", ".join(name for name in self.columns(table) if name in self.columns(into))
        self.sql(f"INSERT IGNORE INTO {into} ({shared}) SELECT {shared} FROM {table} {where}")

    def exchange(self, table):
        other = self.one(["_new", self.free_name()])
        self.sql(f"CREATE TABLE {other} LIKE {table}", f"ALTER TABLE {other} REMOVE PARTITIONING")
        self.sql(f"ALTER TABLE {table} EXCHANGE PARTITION p1 WITH TABLE {other}")

    def swap_in(self, table, new):
        at_once = [f"RENAME TABLE {table} TO _old, {new} TO {table}"]
        in_steps = [f"ALTER TABLE {table} RENAME _old", f"RENAME TABLE {new} TO {table}"]
        self.sql(*self.one([at_once, in_steps]))

    def purge(self, table):
        self.sql(f"CREATE TABLE _new LIKE {table}")
        self.copy(table, "_new", "WHERE id % 4")
        self.swap_in(table, "_new")

    def change_online(self, table):
        ghost = f"_{table}_gho"
        self.sql(f"CREATE TABLE _{table}_ghc (n INT)", f"CREATE TABLE {ghost} LIKE {table}")
        self.sql(f"ALTER TABLE {ghost} {self.clause(table)}")
        self.copy(table, ghost)
        self.swap_in(table, ghost)

    def rename(self, table):
        other = self.one(table_names(self.db))
        statements = [
            f"RENAME TABLE {table} TO {self.free_name()}",
            f"RENAME TABLE {table} TO _old, {other} TO {table}, _old TO {other}",
            f"RENAME TABLE {table} TO _old",
        ]
        self.sql(self.one(statements))

    def step(self):
        tables = table_names(self.db)
        kinds = [self.alter, self.partition, self.change_online, self.relate] * 3
        kinds += [self.exchange, self.purge, self.rename]
        mode, zone = self.one(["", "STRICT_ALL_TABLES"]), self.one(["+00:00", "+03:00"])
        self.sql(f"SET sql_mode = '{mode}', time_zone = '{zone}'")
        with contextlib.suppress(pymysql.MySQLError):
            (self.create if len(tables) < 3 else self.one(kinds))(self.one(tables or NAMES))
        self.db.sql("SET foreign_key_checks = 0")
        for (name,) in self.db.sql(r"SHOW TABLES LIKE '\_%'"):
            self.sql(f"DROP TABLE {name}")
        self.db.sql("SET foreign_key_checks = 1")
        with contextlib.suppress(pymysql.MySQLError):
            self.write(self.one(tables or NAMES))
