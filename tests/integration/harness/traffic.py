"""Tables with every kind of key, and writers that keep changing them."""

import random
import threading
import time

import pymysql

from harness.paths import SEED

# For each table: its key's columns, and their values for a number n.
KEYS = {
    "by_integer": {"id BIGINT": "{n} * 3 - 9000"},
    "by_pair": {"a INT": "{n} % 7", "b DATETIME(3)": "'2024-01-01' + INTERVAL {n} MINUTE"},
    "by_bytes": {"k VARBINARY(20)": "UNHEX(SHA1({n}))"},
    # In this collation, byte order is not key order.
    "by_text": {
        "k VARCHAR(20) COLLATE utf8mb4_general_ci": "CONCAT(ELT(1+{n}%4, 'a','B','é','Z'), {n})"
    },
    "by_decimal": {"k DECIMAL(12, 2)": "({n} - 2000) / 4"},
}


def key_of(table, n):
    keys = KEYS.get(table, KEYS["by_integer"])
    return {column.split()[0]: value.format(n=n) for column, value in keys.items()}


def create_table(db, table, rows, options=""):
    """A name that is not in KEYS gets an integer key, or none if it is 'keyless'."""
    key = key_of(table, "n")
    columns = ", ".join(f"{c} NOT NULL" for c in KEYS.get(table, KEYS["by_integer"]))
    index = "KEY" if table == "keyless" else "PRIMARY KEY"
    db.sql(
        f"CREATE TABLE {table} ({columns}, v INT, pad VARCHAR(200), {index} ({', '.join(key)}))"
        f" {options};"
        f"INSERT INTO {table} SELECT {', '.join(key.values())}, 0, REPEAT('p', 150)"
        f" FROM {db.numbers(rows)}; ANALYZE TABLE {table}"
    )


def random_change(chance, table, rows):
    old, new = (key_of(table, chance.randint(1, rows * 5 // 4)) for _ in range(2))
    where = " AND ".join(f"{name} = {value}" for name, value in old.items())
    rekey = ", ".join(f"{name} = {value}" for name, value in new.items())
    return chance.choice(
        [
            f"UPDATE {table} SET v = v + 1 WHERE {where}",
            f"UPDATE {table} SET v = v + 1 WHERE {where}",
            f"UPDATE {table} SET {rekey}, v = v + 1 WHERE {where}",
            f"INSERT INTO {table} VALUES ({', '.join(new.values())}, 0, 'new')",
            f"DELETE FROM {table} WHERE {where}",
        ]
    )


class Traffic:
    """Writers that update, insert, delete and re-key, in transactions that span tables."""

    DUPLICATE_KEY, DEADLOCK, NO_PARENT = 1062, 1213, 1452

    def __init__(self, db, tables, rows, writers=4, pause_s=0.002, reconnects=False):
        self.pause_s, self.reconnects = pause_s, reconnects
        self.db, self.tables, self.rows = db, list(tables), rows
        self.commits, self.failures = 0, []
        self.stopping = threading.Event()
        self.threads = [threading.Thread(target=self.write, args=(i,)) for i in range(writers)]

    def transact(self, connection, chance):
        connection.begin()
        try:
            for _ in range(chance.randint(1, 4)):
                connection.query(random_change(chance, chance.choice(self.tables), self.rows))
        except pymysql.MySQLError as failure:
            if failure.args[0] not in (self.DUPLICATE_KEY, self.DEADLOCK, self.NO_PARENT):
                raise
        if chance.random() < 0.1:
            connection.rollback()
        else:
            connection.commit()
            self.commits += 1

    def write(self, number):
        chance = random.Random(SEED * 100 + number)
        while not self.stopping.wait(0.02):
            try:
                with self.db.connect() as connection:
                    while not self.stopping.wait(self.pause_s):
                        self.transact(connection, chance)
            except pymysql.MySQLError as failure:
                if not self.reconnects:
                    return self.failures.append(failure)

    def await_commits(self, count):
        wanted, deadline = self.commits + count, time.monotonic() + 60
        while self.commits < wanted:
            assert not self.failures and time.monotonic() < deadline, "the writers are stuck"
            time.sleep(0.01)

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        self.await_commits(10)
        return self

    def __exit__(self, *_):
        self.stopping.set()
        for thread in self.threads:
            thread.join()
        assert not self.failures
