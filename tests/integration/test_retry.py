"""Faults that pass are waited out."""

import pytest
from harness.job import parse_events
from harness.oracle import assert_no_repeats, assert_replays_to_source
from harness.proxy import Proxy
from harness.traffic import Traffic, create_table


def assert_exact(job, running):
    job.await_caught_up(running)
    running.stop()
    assert_replays_to_source(job.events(), job.db)
    assert_no_repeats(job.events())
    assert "t" not in job.ops() and job.status()["lastError"] is None


@pytest.mark.threads
def test_a_job_outlives_restarts_and_crashes_of_the_source(private_job):
    job = private_job()
    db = job.db
    create_table(db, "t", 300)
    job.source = db.user(*db.documented_grants())  # whose cached login each restart forgets
    job.settings |= {"source.tls.mode": "disabled", "retry.maxDelayMs": 200}
    running = job.start()
    for end in (db.server.stop, db.server.kill):
        job.await_caught_up(running)
        db.sql("UPDATE t SET v = v + 1")
        end()
        job.await_phase(running, "retrying")
        assert str(db.server.port) in job.status()["lastError"]
        db.server.start()
        db.reconnect()
        # Table ids start again, so the old one of t now means another table.
        db.sql(f"CREATE TABLE after_{end.__name__} SELECT 1 AS n; UPDATE t SET v = v + 1")
    assert_exact(job, running)


@pytest.mark.smoke
@pytest.mark.threads
@pytest.mark.parametrize("fault", ["cut", "silence"])
def test_a_lost_connection_is_replaced_in_the_snapshot_and_in_the_tail(db, job, fault):
    create_table(db, "t", 3000)
    job.settings |= {"source.timeoutSeconds": 2, "speed.record": 3000, "snapshot.chunkRows": 200}
    with Proxy(db.server) as proxy:
        job.source = proxy.url
        with Traffic(db, ["t"], 3000, pause_s=0.05):
            running = job.start()
            running.logs("copying as of")
            getattr(proxy, fault)()
            # Only the tail gives a lag, so its connection is there to be lost.
            running.until(lambda: job.status()["lagMs"] is not None)
            starts = running.log.count("following")
            getattr(proxy, fault)()
            running.until(lambda: running.log.count("following") > starts)
        assert "retrying in" in running.log
        assert_exact(job, running)


def test_sessions_that_an_administrator_kills_are_replaced(db, job):
    create_table(db, "t", 3)
    job.source = db.user(*db.documented_grants())
    running = job.start()
    job.await_caught_up(running)
    user = job.source.removeprefix("mysql://").split(":")[0]
    db.end_sessions("USER = %s", [user])
    db.sql("UPDATE t SET v = 1")
    assert_exact(job, running)


@pytest.mark.smoke
def test_a_result_that_ends_in_an_error_is_not_taken_for_a_whole_one(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, body TEXT)")
    db.sql(f"INSERT INTO t SELECT n, REPEAT('x', 5000) FROM {db.numbers(8000)}")
    running = job.start_stalled("--mode", "snapshot", "--set", "speed.channel=1")
    scans = "SELECT ID FROM information_schema.PROCESSLIST WHERE INFO LIKE 'SELECT `id`, `body`%'"
    ((session,),) = db.sql(scans)
    db.sql(f"KILL QUERY {session}")
    events = parse_events(running.process.stdout.read())
    running.finish()
    assert "retrying in" in running.log
    assert [event["after"]["id"] for event in events] == [
        n for (n,) in db.sql("SELECT id FROM t ORDER BY id")
    ]


@pytest.mark.parametrize("mode", ["initial", "tail"])
def test_a_sink_may_stall_past_the_servers_timeouts(db, job, set_global, mode):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, body TEXT)")
    options = ["--mode", "tail", "--from", db.position()] if mode == "tail" else []
    db.sql(f"INSERT INTO t SELECT n, REPEAT('x', 5000) FROM {db.numbers(8000)}")
    for timeout in ("net_write_timeout", "wait_timeout"):
        set_global(timeout, 1)
    running = job.start_stalled("--until-caught-up", "--set", "source.timeoutSeconds=2", *options)
    db.sql("DO SLEEP(3)")
    assert running.finish().count(b"\n") == 8000
    assert "retrying" not in running.log


@pytest.mark.servers("mysql-8.4")
def test_attempts_are_limited_and_their_pauses_grow(db, job):
    create_table(db, "t", 3)
    with Proxy(db.server) as proxy:
        job.source = proxy.url
        job.run()
    done = job.run("--set", "retry.maxAttempts=4", "--set", "retry.maxDelayMs=600", code=1)
    pauses = [
        line.split("retrying in ")[1][:4] for line in done.log.splitlines() if "retrying" in line
    ]
    assert pauses == ["0.25", "0.50", "0.60"] and "giving up after 4 attempts" in done.log
    assert "giving up after 8" in job.fails(1, "--set", "retry.maxDelayMs=1")
    running = job.start("--set", "retry.maxDelayMs=1")
    running.until(lambda: running.log.count("retrying") > 20)
    running.stop()
    assert job.status()["phase"] == "stopped"
