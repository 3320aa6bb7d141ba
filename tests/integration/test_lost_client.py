"""Nothing that a job holds on the source outlives a cut network, and a stalled sink is no cut."""

import contextlib
import json
import subprocess
import threading

import pytest
from harness.job import Job, wait_until
from harness.mock_mysql import error_packet
from harness.proxy import Proxy
from harness.traffic import create_table

KILLERS = "SELECT ID FROM information_schema.PROCESSLIST WHERE INFO LIKE 'SET @tailrace_is_lost%'"
ROWS = 5000  # of 5 kB, which is more than the queue and the sockets hold


def test_the_server_frees_the_locks_and_views_of_lost_jobs_alone(db, tmp_path):
    """The cases run side by side, since each takes ten seconds."""
    large = {"stalled": "InnoDB", "pinned": "InnoDB", "queried": "InnoDB", "isam": "MyISAM"}
    for table, engine in large.items():
        db.sql(f"CREATE TABLE {table} (n INT, body TEXT) ENGINE = {engine}")
        db.sql(f"INSERT INTO {table} SELECT n, REPEAT('x', 5000) FROM {db.numbers(ROWS)}")
    for table in ("by_global", "by_tables"):
        create_table(db, table, 1)
    grants = [*db.documented_grants(), f"LOCK TABLES ON {db.name}.*"]

    with contextlib.ExitStack() as stack:

        def make_job(table, lock="tables"):
            (tmp_path / table).mkdir()
            proxy = stack.enter_context(Proxy(db.server))
            job = stack.enter_context(contextlib.closing(Job(db, tmp_path / table)))
            job.source = user.replace(f":{db.server.port}", f":{proxy.port}")
            job.tables = f"{db.name}.{table}"
            job.settings = {"source.tls.mode": "disabled", "snapshot.lock": lock}
            job.settings |= {"speed.channel": 1, "source.timeoutSeconds": 600}
            return job, proxy

        def cut_under_lock(table, lock):
            job, proxy = make_job(table, lock)
            proxy.on_request = lambda data: b"CONSISTENT SNAPSHOT" in data and proxy.unplug()
            job.start().until(lambda: not proxy.is_linked.is_set(), "the lock")

        user = db.user(*grants)
        cut_under_lock("by_global", "global")
        cut_under_lock("by_tables", "tables")
        stalled = make_job("stalled")[0].start_stalled("--until-caught-up")
        for table in ("pinned", "isam"):
            job, proxy = make_job(table)
            job.start_stalled()
            proxy.unplug()
        job, proxy = make_job("queried")
        query = {"name": "d.queried", "sql": f"SELECT * FROM {db.name}.queried"}
        settings = {"source": {"url": job.source, "queries": [query]}, "mode": "snapshot"}
        (job.home / "job.json").write_text(json.dumps(settings))
        running = job.start_command("run", "job.json", stdout=subprocess.PIPE)
        assert running.process.stdout.peek(1), running.log
        proxy.unplug()

        db.sql("SET lock_wait_timeout = 60; DROP TABLE by_global, by_tables, pinned, isam, queried")
        # The server renews this list only if it has not been read for a tenth of a second.
        views = "DO SLEEP(0.2); SELECT COUNT(*) FROM information_schema.INNODB_TRX"
        wait_until(lambda: db.value(views) == 1, "all views but the stalled job's to end")
        assert stalled.finish().count(b"\n") == ROWS and "retrying" not in stalled.log


@pytest.mark.smoke
@pytest.mark.threads
@pytest.mark.servers()
@pytest.mark.parametrize("kind, what", [("mysql-8.4", "QUERY"), ("mariadb", "CONNECTION")])
def test_a_watchdog_that_is_interrupted_kills_no_one_and_is_replaced(db, job, what):
    create_table(db, "keyless", 40000)
    wait_until(lambda: not db.sql(KILLERS))
    running = job.start_stalled("--until-caught-up")
    ((first,),) = db.sql(KILLERS)
    db.sql(f"KILL {what} {first}")
    running.until(lambda: set(db.sql(KILLERS)) - {(first,)}, "another watchdog")
    assert running.finish().count(b"\n") == 40000 and "retrying" not in running.log


@pytest.mark.servers("mysql-8.4")
def test_another_jobs_watchdog_is_no_long_statement(db, job):
    create_table(db, "t", 1)
    with db.connect() as connection, db.connect() as killer:
        connection.query(f"DO GET_LOCK('{db.name}', 0)")
        statement = f"SET @tailrace_is_lost = GET_LOCK('{db.name}', 600)"
        waiting = threading.Thread(target=killer.query, args=[statement])
        waiting.start()
        try:
            wait_until(lambda: db.sql(KILLERS))
            job.run("--set", "snapshot.lockWaitSeconds=30")
        finally:
            connection.query(f"DO RELEASE_LOCK('{db.name}')")
            waiting.join()


@pytest.mark.servers("mysql-8.4")
@pytest.mark.targets("postgresql")
def test_check_verify_and_the_counts_of_guards_are_watched(db, job, target):
    create_table(db, "t", 3)
    seen = []
    with Proxy(db.server) as proxy, db.connect() as observer:
        job.source = proxy.url
        job.settings["source.tls.mode"] = "disabled"
        job.settings["guards"] = json.dumps([{"tables": ["*.t"], "maxNullShare": {"v": 0.5}}])

        def note_if(statement):
            def note(data):
                if statement in data:
                    seen.append(wait_until(lambda: observer.query(KILLERS)) and statement)

            proxy.on_request = note

        note_if(b"SELECT COUNT(*), COUNT(")
        job.run()
        assert seen
        note_if(b"`pad` FROM")
        for command in ("check", "verify"):
            seen.clear()
            target.command(command)
            assert seen


@pytest.mark.servers("mysql-8.4")
def test_a_server_without_named_locks_is_copied_with_a_warning(db, job):
    create_table(db, "t", 3)
    with Proxy(db.server) as proxy:
        job.source = proxy.url
        proxy.on_request = lambda data: b"GET_LOCK" in data and error_packet(1, 1235, "unsupported")
        log = job.run("--set", "source.tls.mode=disabled").log
    assert log.count("GET_LOCK does not work there") == 1 and job.ops() == "rrr"
