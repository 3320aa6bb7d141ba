"""Random foreign keys and traffic, held to SELECT and to the events that MySQL 9.6 logs itself."""

import contextlib
import itertools
import random
from collections import Counter

import pytest
from harness import oracle
from harness.foreign_keys import Schema, attempt, run_traffic
from harness.job import Job
from harness.paths import seeds
from harness.servers import Database


def make_schemas(seed, count):
    return [Schema(random.Random(f"{seed} {n}"), prefix=f"s{n}_") for n in range(count)]


@pytest.mark.servers("mysql-5.7", "mysql-8.4", "mariadb")
@pytest.mark.parametrize("seed", seeds(1))
def test_cascades_replay_to_the_source_without_a_copy(db, job, seed):
    schemas = make_schemas(seed, 6)
    for schema in schemas[1:]:
        db.sql(";".join(schema.setup() + schema.fill()))
    log = job.run().log
    db.sql(";".join(schemas[0].setup() + schemas[0].fill()))
    for _ in range(2):
        for schema in schemas:
            run_traffic(db, schema, 60)
        log += job.run().log
    events = job.events()
    assert "is stale" not in log and "t" not in job.ops()
    oracle.assert_replays_to_source(events, db)
    oracle.assert_no_repeats(events)


def contents(db, schema):
    return [Counter(db.sql(f"SELECT * FROM {table.name}")) for table in schema.tables]


def run_alike(databases, schema, transactions):
    """Commits only the statements that have the same outcome on both servers. There are no joins,
    since 9.6 logs a row twice if both a join and a cascade delete it."""
    for _ in range(transactions):
        statement = schema.statement(joins=False)
        for db in databases:
            db.sql("BEGIN")
        outcomes = [(attempt(db, statement), contents(db, schema)) for db in databases]
        is_alike = outcomes[0] == outcomes[1] and outcomes[0][0]
        for db in databases:
            db.sql("COMMIT" if is_alike else "ROLLBACK")
            db.sql("INSERT INTO ends VALUES (NULL)")


def net_changes(job):
    """For each statement, the rows that it took away and left. The servers may go different ways
    to a row that two keys reach, so the steps in between are not compared."""
    logged = (event for event in job.events() if event["op"] != "r")
    statements = []
    for is_end, events in itertools.groupby(logged, lambda e: e["source"]["table"] == "ends"):
        net = Counter()
        for event in events:
            for side, step in (("before", -1), ("after", 1)):
                if event[side] and not is_end:
                    net[event["source"]["table"], oracle.canonical(event[side])] += step
        statements += [{row: count for row, count in net.items() if count}]
    return [net for net in statements if net]


@pytest.mark.servers("mysql-8.4")
@pytest.mark.parametrize("seed", seeds(1))
def test_cascades_are_those_that_a_newer_server_logs(db, job, shared_server, tmp_path, seed):
    (tmp_path / "logging").mkdir()
    with (
        contextlib.closing(Database(shared_server("mysql-9"))) as logging,
        contextlib.closing(Job(logging, tmp_path / "logging")) as witness,
    ):
        schemas = make_schemas(seed, 3)
        script = [part for schema in schemas for part in schema.setup()]
        for each in (job, witness):
            each.db.sql(";".join(["CREATE TABLE ends (id SERIAL)", *script]))
            each.run()
        for schema in schemas:
            run_alike([db, logging], schema, 150)
        assert "is stale" not in job.run().log + witness.run().log
        assert not (witness.home / "tailrace.state" / "cascades.db").exists()
        assert net_changes(job) == net_changes(witness)
        assert len(net_changes(job)) > 100
