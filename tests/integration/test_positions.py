"""Saying where a job starts, moving it, and making it forget."""

import json
from datetime import UTC, datetime, timedelta, timezone

import pytest
from harness.job import only_error, parse_events
from harness.oracle import assert_replays_to_source
from harness.replica import gtid_options
from harness.traffic import create_table

with_gtids = pytest.mark.servers("mysql-9", "mariadb")


def ids_from(job, start, state):
    done = job.run("--mode", "tail", "--from", start, "--sink", "-", "--state", state)
    return [event["after"]["id"] for event in parse_events(done.stdout)]


@with_gtids
def test_a_job_can_start_after_a_gtid_set(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    if not db.mariadb:
        tagged = f"{db.value('SELECT @@server_uuid')}:{db.name}:5"
        db.sql(f"SET gtid_next = '{tagged}'; BEGIN; COMMIT; SET gtid_next = AUTOMATIC")
    sets = []
    for number in range(3):
        db.sql(f"INSERT INTO t VALUES ({number})")
        sets.append(db.gtids())
        db.sql("FLUSH BINARY LOGS" if number == 1 else "DO 0")
    assert [ids_from(job, gtids, f"s{n}") for n, gtids in enumerate(sets)] == [[1, 2], [2], []]
    job.run("--mode", "tail")
    assert job.status()["position"]["gtids"] == db.gtids()
    future = "0-1-999999999" if db.mariadb else f"{tagged}-99"
    assert "has not logged" in job.fails(2, "--mode", "tail", "--from", future, "--state", "x")


@pytest.mark.servers("mysql-5.7", "mysql-8.4", "mariadb")
def test_a_job_can_start_at_a_time(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1); DO SLEEP(1)")
    seconds = int(db.value("SELECT UNIX_TIMESTAMP()"))
    db.sql("INSERT INTO t VALUES (2); FLUSH BINARY LOGS; INSERT INTO t VALUES (3)")
    instant = datetime.fromtimestamp(seconds, UTC)
    forms = [f"{instant:%Y-%m-%dT%H:%M:%SZ}", f"{instant:%Y-%m-%d %H:%M:%S}", str(seconds)]
    forms.append(instant.astimezone(timezone(timedelta(hours=-3.5))).isoformat())
    assert [ids_from(job, form, f"s{n}") for n, form in enumerate(forms)] == [[2, 3]] * 4


def test_the_position_can_be_shown_and_moved(db, followed):
    start = db.position()
    assert followed.command("position").stdout.decode().splitlines()[0] == start
    db.sql("INSERT INTO t VALUES (2, 'b')")
    followed.run()
    followed.command("position", "--to", start)
    assert json.loads(followed.command("position", "--json").stdout)["requested"] == start
    followed.run()
    assert followed.ops() == "rcc" and followed.stale() == []

    db.sql("INSERT INTO t VALUES (3, 'skipped'); ALTER TABLE t ADD n INT FIRST")
    followed.command("position", "--to", db.position())
    db.sql("INSERT INTO t VALUES (7, 4, 'd')")
    running = followed.start("--set", "repair=manual")
    followed.await_caught_up(running)
    assert followed.changes()[2:] == [("c", None, {"n": 7, "id": 4, "v": "d"})]
    assert followed.stale() == ["t"]

    again = db.position()
    db.sql("DELETE FROM t WHERE id = 4")
    followed.await_caught_up(running)
    followed.command("position", "--to", again)
    running.until(lambda: followed.ops() == "rcccdd")


def test_a_move_to_nowhere_is_dropped(db, followed):
    assert "FILE:OFFSET" in only_error(followed.command("position", "--to", "soon", code=2))
    followed.command("position", "--to", "binlog.999999:4")
    assert "has not been moved" in followed.fails(2)
    running = followed.start()
    followed.await_caught_up(running)
    followed.command("position", "--to", "binlog.999999:4")
    running.logs("has not been moved")
    db.sql("DELETE FROM t")
    followed.await_caught_up(running)
    assert followed.ops() == "rd"


def test_reset_forgets_the_state_and_leaves_the_events(db, followed):
    assert "--yes" in only_error(followed.command("reset", code=2))
    for _ in range(2):
        followed.command("reset", "--yes")
    assert not (followed.home / "tailrace.state").exists()
    assert "already has content" in followed.fails(2)
    running = followed.start("--set", "sink.writeMode=append")
    followed.await_caught_up(running)
    followed.command("reset", "--yes")
    running.until(lambda: followed.ops() == "rrr")
    followed.await_caught_up(running)
    assert followed.status()["records"]["written"] == 1


@pytest.mark.parametrize("mode", ["initial", "tail"])
def test_a_purged_position_can_lead_to_a_new_copy(private_job, mode):
    job = private_job()
    db = job.db
    db.sql("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE gone LIKE t")
    job.run("--mode", mode)
    db.sql("INSERT INTO t VALUES (1), (2); INSERT INTO gone VALUES (1)")
    job.run("--mode", mode)
    saved = db.position()
    db.sql("DELETE FROM t LIMIT 1; ALTER TABLE t ADD v INT; DROP TABLE gone")
    db.sql("CREATE TABLE fresh SELECT 1 AS n")
    db.purge()
    message = job.fails(1, "--mode", mode)
    assert saved in message and db.binlog_end()["file"] in message and "onPurged" in message
    again = ("--mode", mode, "--set", "source.onPurged=resnapshot")
    whole, job.source = (
        job.source,
        db.user(f"SELECT ON {db.name}.fresh", *db.documented_grants()[1:]),
    )
    assert "no longer shows" in job.fails(2, *again)
    job.source = whole
    job.run(*again)
    db.sql("UPDATE t SET v = 1")
    job.run("--mode", mode)
    assert_replays_to_source(job.events(), db)
    assert job.stale() == []


def test_gtids_prove_that_a_purged_file_held_nothing_more(private_job, kind):
    job = private_job(*gtid_options(kind))
    create_table(job.db, "t", 1)
    job.run()
    job.db.purge()
    job.db.sql("DELETE FROM t")
    job.run()
    assert job.ops() == "rd"
