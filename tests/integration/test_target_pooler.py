"""Targets behind a pooler or a proxy: lost commits, and settings that must stay the job's own."""

import contextlib
import json
import signal

import psycopg
import pytest
from harness.pooler import Pooler
from harness.traffic import create_table

pytestmark = pytest.mark.servers("mariadb")
on_postgresql = pytest.mark.targets("postgresql")
LOST = "lost transactions that it had committed"


@on_postgresql
@pytest.mark.threads
def test_a_failover_to_a_lagging_replica_behind_pgbouncer_leaves_no_gap(db, job, target):
    primary, replica = f"{db.name}_primary", f"{db.name}_replica"
    target.sql(f"CREATE DATABASE {primary}")
    db.sql("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE keyless (id INT)")

    def insert(number):
        db.sql(f"INSERT INTO keyless VALUES ({number}); INSERT INTO t VALUES ({number})")

    with Pooler(target.server, primary) as pooler, pooler.connect() as reader:

        def ids(table):
            return [n for (n,) in reader.execute(f"SELECT id FROM {db.name}.{table} ORDER BY 1")]

        job.sink = pooler.url
        running = job.start()
        job.await_caught_up(running)
        insert(1)
        running.until(lambda: ids("t") == [1])
        pooler.command("PAUSE")
        target.sql(f"CREATE DATABASE {replica} TEMPLATE {primary}")
        pooler.command("RESUME")
        insert(2)
        job.await_caught_up(running)
        assert ids("t") == [1, 2]
        pooler.point_at(replica)
        insert(3)
        running.until(lambda: 3 in ids("t"))
        assert ids("t") == ids("keyless") == [1, 2, 3]
        assert LOST in running.log and "Writing again what it has lost" in running.log
        running.stop()
        assert target.verify() == []


class Backup:
    """Takes the target back to an earlier commit in one step, with every connection left open."""

    def __init__(self, target):
        self.target = target
        state = "_tailrace._tailrace_state" if target.is_postgresql else "_tailrace_state"
        self.parts = {state: f"job = '{target.job.db.name}'", "t": "1 = 1"}
        self.lock = f"SELECT 1 FROM {state} WHERE {self.parts[state]} AND name = 'owner' FOR UPDATE"
        if not target.is_postgresql:  # so that copying locks nothing that the job needs
            target.sql("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
        for number, (table, condition) in enumerate(self.parts.items()):
            target.sql(f"CREATE TABLE saved{number} AS SELECT * FROM {table} WHERE {condition}")

    def restore(self):
        steps = [
            f"DELETE FROM {table} WHERE {condition};INSERT INTO {table} SELECT * FROM saved{number}"
            for number, (table, condition) in enumerate(self.parts.items())
        ]
        self.target.sql(f"BEGIN; {self.lock}; {'; '.join(steps)}; COMMIT")


@pytest.mark.targets("mysql-8.4", "postgresql")
def test_a_target_that_loses_even_the_claim_is_written_again_while_idle(db, job, target):
    create_table(db, "t", 3)
    job.run()
    backup = Backup(target)
    db.sql("DELETE FROM t WHERE id = (SELECT MIN(id) FROM t); UPDATE t SET v = 7")
    running = job.start()
    job.await_caught_up(running)
    backup.restore()
    running.logs(LOST)
    running.until(lambda: target.sql("SELECT v FROM t") == [(7,), (7,)])
    running.stop()
    target.assert_equal("t")


@pytest.mark.targets("mysql-8.4", "postgresql")
def test_a_column_that_was_lost_with_its_commits_is_added_again(db, job, target):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    running = job.start()
    job.await_caught_up(running)
    backup = Backup(target)
    db.sql("ALTER TABLE t ADD w INT DEFAULT 5; INSERT INTO t VALUES (2, 6)")
    job.await_caught_up(running)
    running.process.send_signal(signal.SIGSTOP)  # or it might see the one without the other
    target.sql("ALTER TABLE t DROP COLUMN w")
    backup.restore()
    running.process.send_signal(signal.SIGCONT)
    db.sql("INSERT INTO t VALUES (3, 7)")
    running.until(lambda: target.value("SELECT MAX(id) FROM t") == 3)
    assert LOST in running.log
    running.stop()
    target.assert_equal("t")


@pytest.mark.targets("mysql-8.4")
def test_a_connection_that_leads_to_another_server_commits_nothing(db, job, target):
    create_table(db, "t", 1)
    running = job.start()
    job.await_caught_up(running)
    server_id = target.value("SELECT @@server_id")
    try:
        target.sql(f"SET GLOBAL server_id = {server_id + 1}")
        db.sql("UPDATE t SET v = 1")
        running.until(lambda: target.value("SELECT v FROM t") == 1)
        assert "moved the connection" in running.log
        running.stop()
    finally:
        target.sql(f"SET GLOBAL server_id = {server_id}")
    assert "forgotten the settings" in job.fails(
        2, "--set", "sink.session=SET @tailrace_session = NULL"
    )


@pytest.fixture
def pooler(job, target):
    with Pooler(target.server, default_pool_size=6) as made:
        job.sink = made.url
        yield made


def sessions(pooler):
    """What a client finds on each of the pool's server connections."""
    query = """SELECT current_user, current_setting('app.tag', true) = 'seen' IS TRUE,
        (SELECT array_agg(name || '=' || setting ORDER BY name) FROM pg_settings
         WHERE name NOT IN ('application_name', 'app.tag')),
        (SELECT COUNT(*) FROM pg_prepared_statements), pg_my_temp_schema()"""
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(pooler.connect()) for _ in range(6)]
        for client in clients:
            client.execute("BEGIN")
        return [client.execute(query).fetchone() for client in clients]


@on_postgresql
def test_settings_follow_the_job_through_a_pool_and_reach_no_other_client(db, job, target, pooler):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL, x DOUBLE, b BLOB, d DATE)")
    insert = "INSERT INTO t VALUES (%s, '2020-01-02 03:04:05', 0.1e0 + 0.2e0, 'é', '2020-03-04')"
    db.sql(insert, [1])
    target.sql(
        """CREATE TABLE t (id INT PRIMARY KEY, at timestamptz, x float8, b bytea, d date,
           tag TEXT DEFAULT current_setting('app.tag', true) || ' ' ||
           current_setting('transaction_isolation') || ' ' || current_setting('TimeZone'))"""
    )
    session = [
        "set app.tag = 'seen' -- for the default",
        f"SET SESSION search_path TO {target.home}",
        "SET TIME ZONE 'Asia/Tokyo'",
        "SET bytea_output = 'escape';",
        "SET extra_float_digits = -3",
        "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    ]
    job.settings |= {"sink.session": json.dumps(session), "speed.channel": 2}
    job.settings["sink.postSql"] = "ANALYZE t"
    untouched = sessions(pooler)
    target.command("check")
    running = job.start()
    job.await_caught_up(running)
    pooler.command("RECONNECT")
    db.sql(insert, [2])
    db.sql("ALTER TABLE t ADD later TIMESTAMP NULL; UPDATE t SET later = at")
    job.await_caught_up(running)
    running.stop()
    assert "retrying" not in running.log
    assert target.sql("SELECT tag FROM t") == [("seen repeatable read UTC",)] * 2
    target.assert_equal()
    assert sessions(pooler) == untouched


@on_postgresql
def test_what_would_stay_in_a_pooled_session_is_refused(db, job, target, pooler):
    create_table(db, "t", 2)
    untouched = sessions(pooler)
    for statement in ("SELECT set_config('app.tag', 'seen', false)", "SET a.b = 1; SET ROLE root"):
        assert "must be one valid SET" in job.fails(2, "--set", f"sink.session={statement}")
    for statement in ("SET app.tag = 'seen'", "CREATE TEMP TABLE kept (id INT)"):
        assert "pool's other clients" in job.fails(2, "--set", f"sink.preSql={statement}")
    assert target.tables() == []
    job.settings |= {"sink.postSql": "VACUUM @table", "mode": "snapshot"}
    assert "holds only inside one" in job.fails(2, "--set", "sink.session=SET app.tag = 'seen'")
    job.run()
    target.assert_equal()
    assert sessions(pooler) == untouched
    with pooler.connect() as client, pytest.raises(psycopg.errors.UndefinedTable):
        client.execute("SELECT FROM kept")


@on_postgresql
def test_the_users_replication_role_outlasts_a_table_with_foreign_keys(db, job, target):
    db.sql("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY)")
    target.sql(
        """CREATE TABLE a (id INT PRIMARY KEY REFERENCES a); CREATE TABLE b (id INT PRIMARY KEY,
           role TEXT DEFAULT current_setting('session_replication_role'))"""
    )
    job.settings["sink.session"] = "SET session_replication_role = replica"
    job.run()
    db.sql("BEGIN; INSERT INTO a VALUES (1); INSERT INTO b VALUES (1); COMMIT")
    job.run()
    assert target.sql("SELECT role FROM b") == [("replica",)]


@on_postgresql
def test_a_direct_connection_keeps_what_presql_sets(db, job, target):
    create_table(db, "t", 1)
    statements = [
        "SET TIME ZONE 'Asia/Tokyo'",
        "SET DateStyle = 'German'",
        f"CREATE TABLE {target.home}.zone AS SELECT current_setting('TimeZone')",
    ]
    assert "retrying" not in job.run("--set", f"sink.preSql={json.dumps(statements)}").log
    assert target.value("SELECT * FROM zone") == "Asia/Tokyo"
