"""Seeded faults of every kind, under writers and DDL. Every event must come once, and in order,
and every table must end up as the source has it, though the binlog lacks some of its changes."""

import contextlib
import json
import os
import random
import shutil
import threading
import time
from collections import Counter, defaultdict

import pymysql
import pytest
from harness.job import parse_events
from harness.kafka import Broker
from harness.ledger import always_balanced, create_ledger, transfers
from harness.oracle import (
    assert_consumer_equals_source,
    assert_no_repeats,
    assert_same_rows,
    canonical,
    replay,
    select,
)
from harness.parquet import (
    assert_logs_equal_source,
    assert_sequences_rise,
    folder_of,
    write_parquet,
)
from harness.paths import SEED
from harness.proxy import Proxy
from harness.s3 import Bucket
from harness.servers import Server
from harness.target import make_target
from harness.traffic import KEYS, Traffic, create_table

FAULTS = int(os.environ.get("TAILRACE_FAULTS", "20"))
TABLES, ROWS = [*KEYS, "keyless"], 1000
DDL = [
    "ALTER TABLE {} ADD extra INT DEFAULT 7 INVISIBLE FIRST",
    "ALTER TABLE {} DROP extra",
    "CREATE INDEX i ON {} (v)",
    "DROP INDEX i ON {}",
    "OPTIMIZE TABLE {}",
]
# The tables that are repaired, and the statements that make them stale.
UNLOGGED = {
    "parted": [f"ALTER TABLE parted TRUNCATE PARTITION p{number}" for number in range(8)],
    "rewritten": [
        "ALTER TABLE rewritten MODIFY v DECIMAL(9,1); UPDATE rewritten SET v = v + 0.5 LIMIT 20;"
        "ALTER TABLE rewritten MODIFY v DECIMAL(9,0)"
    ],
    "swapped": [
        "DROP TABLE IF EXISTS _new, _old; CREATE TABLE _new LIKE swapped;"
        "INSERT INTO _new SELECT id, v + 1, pad FROM swapped WHERE (id + v) % 11;"
        "RENAME TABLE swapped TO _old, _new TO swapped"
    ],
}
# A delete or a new key in each of these cascades to the next.
FAMILY = ["parent", "child", "grandchild"]
EVERY_TABLE = [*TABLES, *UNLOGGED, *FAMILY]


def create_tables(db):
    for table in TABLES:
        create_table(db, table, ROWS)
    for table in UNLOGGED:
        create_table(db, table, ROWS // 4, "PARTITION BY KEY () PARTITIONS 8" * (table == "parted"))
    for parent, table in zip([None, *FAMILY], FAMILY, strict=False):
        create_table(db, table, ROWS)
        if parent:
            actions = "ON DELETE CASCADE ON UPDATE CASCADE"
            db.sql(f"ALTER TABLE {table} ADD FOREIGN KEY (id) REFERENCES {parent} (id) {actions}")


@contextlib.contextmanager
def schema_changes(db):
    stopping, done = threading.Event(), []

    def change(chance):
        while not stopping.wait(chance.uniform(0, 0.8)):
            with contextlib.suppress(pymysql.MySQLError), db.connect() as connection:
                unlogged = UNLOGGED[chance.choice([*UNLOGGED])]
                logged = chance.choice(DDL).format(chance.choice(TABLES))
                for statement in [*chance.choice(unlogged).split(";"), logged]:
                    done.append(connection.query(statement))

    thread = threading.Thread(target=change, args=(random.Random(SEED),))
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
    assert done


class Torturer:
    """`keeper` is the sink's server, if it has one."""

    def __init__(self, job, proxy, keeper):
        self.job, self.proxy, self.keeper = job, proxy, keeper
        self.chance = random.Random(SEED)
        self.running = job.start()
        job.await_rows(self.running, 1)

    def kill(self):
        self.running.kill()
        self.running = self.job.start()

    def stop(self):
        self.running.logs("resuming")  # by when it handles signals
        self.running.stop()
        self.running = self.job.start()

    def lose_disk(self):
        self.running.kill()
        shutil.rmtree(self.job.home / "tailrace.state", ignore_errors=True)
        self.running = self.job.start()

    def cut(self):
        self.proxy.cut()

    def resnapshot(self):
        self.running.logs("resuming")
        self.job.command("resnapshot", "--tables", f"*.{self.chance.choice(TABLES)}")

    def restart(self, server):
        self.chance.choice([server.stop, server.kill])()
        server.start()

    def restart_source(self):
        self.restart(self.job.db.server)

    def restart_sink(self):
        self.restart(self.keeper)

    def plan(self):
        weights = {self.kill: 10, self.cut: 6, self.stop: 2, self.resnapshot: 3}
        weights |= {self.restart_source: 1}
        if self.keeper:
            weights |= {self.lose_disk: 2, self.restart_sink: 0.6}
        faults = [*weights, *self.chance.choices([*weights], [*weights.values()], k=FAULTS)][
            :FAULTS
        ]
        self.chance.shuffle(faults)
        return [self.kill, *faults[1:]]  # so that later faults meet a run that has resumed

    def run(self):
        for fault in (plan := self.plan()):
            time.sleep(self.chance.choice([0.02, 0.2, 0.7, 1.5]) * self.chance.uniform(0.5, 1.5))
            assert self.running.process.poll() is None, self.running.log
            print(time.time_ns() // 10**6, fault.__name__)  # shown if the test fails
            fault()
        return Counter(fault.__name__ for fault in plan)


def histories(events):
    """For each row's key, what has happened to it since its table was last emptied."""
    found = defaultdict(lambda: defaultdict(list))
    for event in events:
        table, row = event["source"]["table"], event.get("before") or event.get("after")
        if event["op"] == "t":
            found[table].clear()
        elif event["op"] in "cud":
            key = canonical({k: v for k, v in row.items() if k not in ("v", "pad", "extra")})
            place = [event["source"][part] for part in ("file", "pos", "row")]
            found[table][key].append((event["op"], event["before"], event["after"], place))
    return {(table, key): story for table, rows in found.items() for key, story in rows.items()}


def without_extra(row):
    return row and {name: value for name, value in row.items() if name != "extra"}


def check(streams, job, undisturbed):
    """Order is kept within each stream: the file, or a partition."""
    rows, whole_stories = defaultdict(Counter), histories(undisturbed)
    assert_consumer_equals_source(streams, job.db, [*UNLOGGED, *FAMILY])
    for stream in streams:
        assert_no_repeats(stream)
        events = [event for event in stream if event["source"]["table"] in TABLES]
        for key, story in histories(events).items():
            assert story == whole_stories[key][-len(story) :], key
        plain = (e | {side: without_extra(e[side]) for side in ("before", "after")} for e in events)
        for table, held in replay(plain).items():
            rows[table] += held
    for table in TABLES:
        expected = Counter(canonical(without_extra(row)) for row in select(job.db, table))
        assert_same_rows(table, rows[table], expected)

    status, ops = job.status(), Counter(event["op"] for events in streams for event in events)
    assert {op: status["operations"][op] for op in "rcud"} == {op: ops[op] for op in "rcud"}
    assert (
        status["records"]["read"]
        == status["records"]["written"]
        == sum(status["operations"].values())
    )
    assert status["stale"] == []
    return ops


def partitions(broker):
    streams = defaultdict(list)
    for table in EVERY_TABLE:
        for message in broker.messages(table):
            streams[table, message.partition()].append(json.loads(message.value()))
    return list(streams.values())


def torture(job, stack, keeper, meanwhile=contextlib.nullcontext):
    proxy = stack.enter_context(Proxy(job.db.server))
    job.source = proxy.url
    job.settings |= {"speed.record": 3000, "snapshot.chunkRows": 200, "snapshot.viewSeconds": 1}
    job.settings |= {"retry.maxDelayMs": 300, "retry.maxAttempts": 1000}
    with Traffic(job.db, EVERY_TABLE, ROWS, pause_s=0.02, reconnects=True), schema_changes(job.db):
        torturer = Torturer(job, proxy, keeper)
        with meanwhile():
            faults = torturer.run()
    torturer.running.kill()
    job.run("--set", "speed.record=0")
    return f"{faults.total()} faults {dict(faults)}"


@contextlib.contextmanager
def frequent_cuts(proxy, marks=(b"PUT /", b"POST /", b"DELETE /"), longest_pause_s=0.5):
    stopping, chance = threading.Event(), random.Random(SEED)

    def cut():
        while not stopping.wait(chance.uniform(0, longest_pause_s)):
            proxy.cut_after = chance.choice(marks)

    thread = threading.Thread(target=cut)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def torture_bucket(job, stack, tmp_path):
    """Beside the other faults, the answers to many requests are lost."""
    server = stack.enter_context(Server("minio", tmp_path / "minio"))
    bucket = Bucket(server, job, "{table}/part.jsonl.gz")
    proxy = stack.enter_context(Proxy(server))
    job.settings |= {"sink.s3.endpoint": f"http://127.0.0.1:{proxy.port}"}
    job.settings |= {"sink.rotate.seconds": 1, "sink.rotate.bytes": 200_000}
    faults = torture(job, stack, server, lambda: frequent_cuts(proxy))
    return faults, [bucket.events(f"{table}/") for table in EVERY_TABLE]


@contextlib.contextmanager
def balances_add_up(db, target):
    """The ledger is made once the job runs, so that the reader meets no half-copied table."""
    create_ledger(db, 300)
    with transfers(db, [1, 5, 40, 300], 0.3), always_balanced(target, 0.02):
        yield


@pytest.mark.servers("mysql-8.4")
def test_torture_of_clickhouse(private_job, tmp_path):
    """Beside the other faults, the answers to many requests are lost."""
    job = private_job()
    create_tables(job.db)
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(Server("clickhouse", tmp_path / "target"))
        target, proxy = make_target(server, job), stack.enter_context(Proxy(server))
        job.sink = f"clickhouse://default@127.0.0.1:{proxy.port}"
        marks = [b"INSERT", b"ALTER", b"EXCHANGE", b"Native"]
        faults = torture(job, stack, server, lambda: frequent_cuts(proxy, marks, 4))
        job.db.reconnect()
        target.assert_equal(may_be_wider=True)
        assert job.stale() == []
    print(f"\nclickhouse: {faults}; the target equals the source")


@pytest.mark.servers("mysql-8.4")
def test_torture_of_a_database(private_job, tmp_path, into):
    job = private_job()
    create_tables(job.db)
    with contextlib.ExitStack() as stack:
        target = make_target(stack.enter_context(Server(into, tmp_path / "target")), job)
        job.settings["sink.batchSize"] = 50
        faults = torture(job, stack, target.server, lambda: balances_add_up(job.db, target))
        job.db.reconnect()
        target.reconnect()
        target.assert_equal(may_be_wider=True)
        assert job.stale() == []
    print(f"\n{into}: {faults}; the target equals the source")


@pytest.mark.servers("mysql-8.4")
@pytest.mark.parametrize("sink", ["file", "kafka", "s3"])
def test_torture(private_job, tmp_path, sink):
    job = private_job()
    db = job.db
    create_tables(db)
    witness = ("--source", db.server.url, "--mode", "tail", "--sink", "-", "--state", "witness")
    witness += ("--exclude", ",".join(f"*.{table}" for table in ["_*", *UNLOGGED, *FAMILY]))
    # A consumer that is told of schema changes needs no repair when a column's name comes back.
    witness += ("--set", "sink.schemaChanges=true")
    job.run(*witness)
    with contextlib.ExitStack() as stack:
        broker = None
        if sink == "kafka":
            broker = Broker(stack.enter_context(Server("kafka", tmp_path / "broker")), job)
            job.settings["sink.topics.partitions"] = 2
        if sink == "s3":
            faults, streams = torture_bucket(job, stack, tmp_path)
        else:
            faults = torture(job, stack, broker and broker.server)
            streams = partitions(broker) if broker else [job.events()]
    job.settings = {}
    db.reconnect()
    ops = check(streams, job, parse_events(job.run(*witness).stdout))
    print(f"\n{sink}: {faults}; each once and in order: {dict(ops)}")


@pytest.mark.servers("mysql-8.4")
def test_torture_of_parquet(private_job):
    job = private_job()
    create_tables(job.db)
    write_parquet(job)
    job.settings["sink.rotate.bytes"] = 100_000
    with contextlib.ExitStack() as stack:
        faults = torture(job, stack, None)
    job.db.reconnect()
    assert_logs_equal_source(job, only=EVERY_TABLE)
    ops = {table: assert_sequences_rise(folder_of(job, table)) for table in EVERY_TABLE}
    status, found = job.status(), sum(ops.values(), Counter())
    # Without a key, an update is written as a delete and an insert.
    split = status["operations"]["u"] - found["u"]
    assert 0 <= split <= ops["keyless"]["d"] and status["stale"] == []
    found.subtract(c=split, d=split)
    assert [found[op] for op in "rcd"] == [status["operations"][op] for op in "rcd"]
    print(f"\nparquet: {faults}; each once: {dict(found)}")
