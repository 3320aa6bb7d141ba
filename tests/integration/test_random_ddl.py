"""After any DDL, the definition that a lagging job tracks is the one that the catalog had, and
every sink ends up with the source's rows."""

import contextlib
import json
import random
import re
from itertools import zip_longest

import pymysql
import pytest
from harness.case_runs import SINKS, open_sinks
from harness.ddl import Writer
from harness.hard_migrations import HardMigrator
from harness.migrations import Migrator
from harness.oracle import canonical, select, table_names
from harness.paths import seeds
from harness.servers import ALL, quote

STATEMENTS, MIGRATIONS = 80, 40


def spelt_alike(kind):
    kind = re.sub(r"(int|year)\(\d+\)", r"\1", kind)
    return re.sub(r" zerofill| /\*.*\*/", "", kind).replace("geomcoll", "geometrycoll")


def charset_of(kind, collation):
    if collation is None:
        return "binary" if "'" in kind else None
    return re.sub("^utf8$", "utf8mb3", collation.split("_")[0])


def describe(db, table):
    columns = [
        {
            "name": name,
            "type": spelt_alike(kind),
            "charset": charset_of(kind, collation),
            "nullable": nullable == "YES",
        }
        for name, kind, collation, nullable, *_ in db.sql(f"SHOW FULL COLUMNS FROM {quote(table)}")
    ]
    unique = {}
    for _, is_plain, index, _, column, *_ in db.sql(f"SHOW INDEX FROM {quote(table)}"):
        if not int(is_plain):
            unique.setdefault(index, []).append(column)
    solid = {column["name"] for column in columns if not column["nullable"]}
    return columns, next((key for key in unique.values() if set(key) <= solid), [])


def sample(column, number):
    """Different for each column, so that a value under another's name shows."""
    kind = column["type"]
    if kind.startswith("point"):
        return f"POINT({number}, 0)"
    if kind.startswith(("date", "timestamp")):
        return f"'2001-02-{number + 1}'"
    if kind.startswith(("uuid", "inet")):
        return f"UNHEX(MD5({number}))"
    if kind.startswith(("enum", "set")):
        return str(1 + number % 2)
    return f"'é{number}'" if column["charset"] and "long" not in kind else f"'{number}'"


class Story:
    """Runs random DDL with a row after each statement, and notes what the server says."""

    def __init__(self, db, chance):
        self.db, self.chance = db, chance
        self.catalog, self.steps, self.rows = {}, [], []

    def try_statement(self):
        tables = {name: columns for name, (columns, _) in self.catalog.items()}
        writer = Writer(self.chance, self.db, tables)
        statement = writer.statement()
        try:
            self.db.sql(f"SET sql_mode = '{writer.mode}'; {statement}")
        except pymysql.MySQLError as failure:
            assert failure.args[0] < 2000 or failure.args[0] >= 3000, f"{statement} was fatal"
            if "OR REPLACE" not in statement:  # which drops the old table first
                return False
        finally:
            self.db.sql("SET sql_mode = ''")
        old = self.catalog
        self.catalog = {name: describe(self.db, name) for name in table_names(self.db)}
        self.steps.append(
            (self.db.binlog_end()["pos"], f"[{writer.mode}] {statement}", self.catalog)
        )
        for table in self.catalog:
            if self.catalog[table] != old.get(table):
                self.write_row(table)
        return True

    def write_row(self, table):
        columns = self.catalog[table][0]
        names = ", ".join(quote(column["name"]) for column in columns)
        generated = self.db.sql(f"SHOW COLUMNS FROM {quote(table)} WHERE Extra LIKE '% GENERATED%'")
        derived = {row[0] for row in generated}
        values = [
            "DEFAULT" if c["name"] in derived else sample(c, n) for n, c in enumerate(columns)
        ]
        try:
            self.db.sql(f"INSERT INTO {quote(table)} ({names}) VALUES ({', '.join(values)})")
        except pymysql.MySQLError:
            return
        self.rows += [(table, canonical(row)) for row in select(self.db, table)]
        self.db.sql(f"TRUNCATE {quote(table)}")


def hides_charset(statement):
    """Whether the server logs it without the table's character set, which the job must then read
    from the catalog before later DDL changes it."""
    return re.match(r"\[(ANSI|ORACLE|MAXDB)\] CREATE TABLE .* SELECT ", statement)


def assert_tracked(events, steps):
    changes, tracked = [e for e in events if e["op"] == "s"], {}
    for end, statement, catalog in steps:
        while changes and changes[0]["source"]["pos"] < end:
            change = changes.pop(0)
            tracked[change["source"]["table"]] = (change["newColumns"], change["key"])
        for table in {*tracked, *catalog}:
            ours, theirs = tracked.get(table, (None, [])), catalog.get(table, (None, []))
            pairs = zip_longest([*(ours[0] or []), ours[1]], [*(theirs[0] or []), theirs[1]])
            different = [pair for pair in pairs if pair[0] != pair[1]]
            assert not different, f"{table}: {different[0]} after {statement!r}"


@pytest.mark.servers(*ALL)
@pytest.mark.parametrize("seed", seeds(2))
def test_random_ddl(db, job, seed):
    chance = random.Random(seed)
    story = Story(db, chance)
    job.settings["sink.schemaChanges"] = "true"
    db.sql("FLUSH BINARY LOGS; CREATE TABLE anchor (n INT)")
    job.run()
    db.sql("DROP TABLE anchor")
    while len(story.steps) < STATEMENTS:
        if story.try_statement() and (chance.random() < 0.03 or hides_charset(story.steps[-1][1])):
            job.run()
    db.sql(f"DROP DATABASE {db.name}")  # so that the catalog can be of no help
    job.run()
    assert_tracked(job.events(), story.steps)
    inserts = [event for event in job.events() if event["op"] == "c"]
    assert len(story.rows) > STATEMENTS / 4
    assert [
        (event["source"]["table"], canonical(event["after"])) for event in inserts
    ] == story.rows


@pytest.mark.parametrize("seed", seeds(1))
def test_random_ddl_on_tables_with_rows(db, tmp_path, shared_server, seed):
    chance = random.Random(f"{seed} {db.server.kind}")
    migrator = Migrator(db, chance)
    migrator.create()
    with contextlib.ExitStack() as stack:
        stack.callback(lambda: print(*migrator.log, sep=";\n"))
        names = [name for name in SINKS if name != "s3"]  # whose events are the file's
        sinks = open_sinks(stack, db, {None: db}, tmp_path, shared_server, names)
        for step in range(MIGRATIONS + 1):
            if step:
                migrator.step()
            # Each job lags by a different number of steps. A table that is copied for one cause
            # would hide another, so the sink is judged after every run.
            for name, sink in sinks.items():
                if step in (0, MIGRATIONS) or chance.random() < (0.5 if name == "file" else 0.1):
                    migrator.log.append(f"-- run into {name}")
                    sink.job.run()
                    sink.judge(None, db)


@pytest.mark.servers()
@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize(
    "kind, policy, is_merged",
    [("mariadb", "apply", False), ("mysql-8.4", "mirror", False), ("mysql-8.4", "apply", True)],
)
def test_hard_migrations(db, tmp_path, shared_server, seed, policy, is_merged):
    chance = random.Random(f"{seed} {policy} {is_merged}")
    migrator = HardMigrator(db, chance, ["t0", "t1"][: 1 + is_merged])
    route = {"tables": [f"{db.name}.*"], "to": f"{db.name}.t", "addColumns": {"shard": "{table}"}}
    with contextlib.ExitStack() as stack:
        stack.callback(lambda: print(*migrator.log, sep=";\n"))
        sinks = open_sinks(
            stack, db, {None: db}, tmp_path, shared_server, ("mysql", "postgresql", "clickhouse")
        )
        for sink in sinks.values():
            sink.job.settings["sink.onSchemaChange"] = policy
            sink.job.settings |= {"routes": json.dumps([route])} if is_merged else {}
        for step in range(MIGRATIONS + 1):
            if step:
                migrator.step()
            for name, sink in sinks.items():
                if step in (0, MIGRATIONS) or chance.random() < 0.25:
                    migrator.log.append(f"-- run into {name}")
                    sink.job.run()
                    sink.verify()
                    if not is_merged:
                        sink.judge(None, db)
