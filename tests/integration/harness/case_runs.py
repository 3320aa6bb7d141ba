"""Runs many cases as one job, each in a database of its own, and holds the sink to the source.

Beside the lines that cases.py reads, a case can have these. `DB` stands for its database.

    -- job: JSON                 further keys for the job
    -- target-postgresql: SQL    to run on such a target first
    -- expect: T = SELECT ...    the target's table T must equal this query on the source
    -- judge: verify             the target's names differ, so only `tailrace verify` judges
    -- copies: none              no table may go stale, or be copied again, except in Parquet
"""

import contextlib
import json
import re
from collections import Counter, defaultdict

from harness import oracle
from harness.cases import parts_of, servers_for, settings_of
from harness.job import Job
from harness.kafka import Broker
from harness.parquet import ParquetSink
from harness.s3 import Bucket
from harness.servers import Database
from harness.target import ClickHouseTarget, MysqlTarget, PostgresqlTarget

SINKS = ("file", "parquet", "s3", "kafka", "mysql", "postgresql", "clickhouse")


def lines_of(case, name, db=None):
    found = re.findall(rf"^-- {name}: (.*)", case.read_text() if case else "", re.M)
    return [re.sub(r"\bDB\b", db.name, line) if db else line for line in found]


def groups_of(cases, kind):
    """The cases for that server, by name of group. One that changes the server or the job is alone
    in its group."""
    groups = defaultdict(list)
    for case in cases:
        if kind in servers_for(case):
            is_alone = settings_of(case) or lines_of(case, "job")
            groups[case.stem if is_alone else "together"].append(case)
    return groups


class EventSink:
    def __init__(self, job, server):
        self.job, self.broker = job, server and Broker(server, job)

    def prepare(self, case, db):
        pass

    def streams(self, db):
        """Order is kept within each: the file, or a partition."""
        if not self.broker:
            return [[e for e in self.job.events() if e["source"]["db"] == db.name]]
        streams = defaultdict(list)
        for message in self.broker.messages_below(f"{self.broker.name}.{db.name}."):
            streams[message.topic(), message.partition()].append(json.loads(message.value()))
        return list(streams.values())

    def judge(self, case, db):
        oracle.assert_consumer_equals_source(self.streams(db), db)

    def verify(self):
        pass

    def close(self):
        pass


class BucketSink(EventSink):
    def __init__(self, job, server):
        super().__init__(job, None)
        self.bucket = Bucket(server, job, "{db}/events.jsonl")

    def streams(self, db):
        return [self.bucket.events(f"{db.name}/")]


class DatabaseSink:
    """Each of the source's databases goes to a database or schema of the same name."""

    def __init__(self, job, server):
        self.job, self.server, self.targets = job, server, {}
        job.sink = server.url
        job.settings |= {"name": job.db.name, "state": "tailrace.state"}

    def prepare(self, case, db):
        # A target makes itself the sink of the job that it is given, so it gets a spare one.
        spare = Job(db, self.job.home)
        if self.server.kind == "postgresql":
            target = PostgresqlTarget(self.server, spare)
            for script in lines_of(case, "target-postgresql", db):
                target.sql(script.replace("CREATE SCHEMA", "CREATE SCHEMA IF NOT EXISTS"))
        elif self.server.kind == "clickhouse":
            target = ClickHouseTarget(self.server, spare)
        else:
            target = MysqlTarget(self.server, spare, db.name)
        self.targets[db.name] = target

    def judge(self, case, db):
        target, expected = self.targets[db.name], lines_of(case, "expect", db)
        if lines_of(case, "judge"):
            return
        for table, query in (line.split(" = ", 1) for line in expected):
            db.sql(f"CREATE VIEW {table} AS {query}")
            target.assert_equal(table, may_be_wider=True)
            db.sql(f"DROP VIEW {table}")
        if expected:
            return
        names = oracle.table_names(db)
        if names:
            target.assert_equal(*names, may_be_wider=True)
        for table in set(target.tables()) - set(names):
            if not table.startswith("_tailrace"):
                oracle.assert_same_rows(table, Counter({"a row": target.count(table)}), Counter())

    def verify(self):
        self.job.call("verify", *self.job.arguments()[1:])

    def close(self):
        for target in self.targets.values():
            target.close()


def open_sink(sink, job, shared_server):
    if sink in ("file", "kafka"):
        return EventSink(job, shared_server("kafka") if sink == "kafka" else None)
    if sink == "parquet":
        return ParquetSink(job)
    if sink == "s3":
        return BucketSink(job, shared_server("minio"))
    if sink == "mysql":  # not the source's own server, where the names are taken
        sink = "mariadb" if job.db.server.kind == "mysql-8.4" else "mysql-8.4"
    return DatabaseSink(job, shared_server(sink))


def flatten(keys, prefix=""):
    for key, value in keys.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value)


def drop(db):
    db.connection.ping()
    db.sql(f"SET foreign_key_checks = 0; DROP DATABASE IF EXISTS {db.name}")
    db.close()


def judge_all(sinks, databases, logs):
    failures = []
    for name, sink in sinks.items():
        for case, db in databases.items():
            try:
                sink.judge(case, db)
                if lines_of(case, "copies") and name != "parquet":
                    assert not re.findall(rf"\b{db.name}\.\S+ is stale.*", logs[name])
            except AssertionError as failure:
                failures.append(f"{case.stem} in {name}: {failure}")
    assert not failures, "\n".join(failures)
    for sink in sinks.values():
        sink.verify()


def open_sinks(stack, db, databases, home, shared_server, sinks=SINKS):
    """Makes a job for each sink, which captures the databases. Those are by case, or under None."""
    opened = {}
    for name in sinks:
        (home / name).mkdir()
        job = stack.enter_context(contextlib.closing(Job(db, home / name)))
        job.tables = ",".join(f"{own.name}.*" for own in databases.values())
        opened[name] = stack.enter_context(contextlib.closing(open_sink(name, job, shared_server)))
        for case, own in databases.items():
            opened[name].prepare(case, own)
            for line in lines_of(case, "job", own):
                job.settings |= flatten(json.loads(line))
    return opened


def run_cases(cases, db, home, shared_server, set_global, sinks=SINKS):
    """Runs each part of the cases once on the server of `db`, and then a job for each sink."""
    with contextlib.ExitStack() as stack:
        databases = {case: Database(db.server) for case in cases}
        for case, own in databases.items():
            stack.callback(drop, own)
            for name, value in settings_of(case).items():
                set_global(name, value)
        opened, logs = open_sinks(stack, db, databases, home, shared_server, sinks), {}
        for part in range(max(len(parts_of(case)) for case in cases)):
            for case, own in databases.items():
                for script in parts_of(case)[part : part + 1]:
                    own.client(script)
            for name, sink in opened.items():
                logs[name] = logs.get(name, "") + sink.job.run().log
        judge_all(opened, databases, logs)
