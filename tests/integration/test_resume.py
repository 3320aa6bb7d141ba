"""Stops, kills and restarts."""

import random
import resource
import signal
import sqlite3
import time
from collections import Counter

import pytest
from harness.job import parse_events, tailrace
from harness.oracle import (
    assert_no_repeats,
    assert_replays_to_source,
    assert_same_rows,
    canonical,
    select,
)
from harness.paths import SEED
from harness.proxy import Proxy
from harness.traffic import KEYS, Traffic, create_table

ROWS = 10000


def await_checkpoint_of_copied_rows(job, running):
    running.logs("copying as of")
    copied = job.status()["operations"]["r"]
    running.until(lambda: job.status()["operations"]["r"] > copied)


def test_twenty_kills_leave_the_file_exact(db, job):
    tables = [*KEYS, "keyless", "isam"]
    for table in tables:
        create_table(db, table, ROWS, "ENGINE = MyISAM" if table == "isam" else "")
    chance = random.Random(SEED)
    job.settings |= {"snapshot.chunkRows": 2500, "source.tls.mode": "disabled"}
    with Proxy(db.server, 350_000) as proxy:
        job.source = proxy.url
        with Traffic(db, tables, ROWS, writers=3):
            for kill in range(20):
                if kill == 12:
                    proxy.bytes_per_second = None
                running = job.start()
                # However slow the machine, some kills must follow a checkpoint in each phase.
                if kill < 3:
                    await_checkpoint_of_copied_rows(job, running)
                if kill >= 14:
                    running.logs("following")
                time.sleep(chance.uniform(0, 0.2 if kill < 3 else 1))
                running.kill()
        job.run()
    events = job.events()

    assert_replays_to_source(events, db)
    assert_no_repeats(events)
    assert {e["source"]["table"] for e in events if e["op"] == "t"} <= {"keyless"}
    assert len({e["source"]["pos"] for e in events if e["op"] == "r"}) >= 4
    assert job.status()["records"]["written"] == len(events)


@pytest.mark.threads
@pytest.mark.parametrize("table", [*KEYS, "keyless", "isam"])
def test_a_stopped_snapshot_goes_on_from_its_last_key(db, job, table):
    rows = 50000
    create_table(db, table, rows, "ENGINE = MyISAM" if table == "isam" else "")
    job.settings |= {"snapshot.chunkRows": 4000, "speed.channel": 3}
    running = job.start_stalled("--until-caught-up")
    running.process.terminate()
    running.logs("stopping on SIGTERM")
    first = parse_events(running.finish(128 + signal.SIGTERM))
    assert 0 < len(first) < rows
    assert job.status()["phase"] == "stopped"
    # The stopped scan must not linger on the server, holding the table.
    db.sql(f"SET lock_wait_timeout = 20; LOCK TABLES {table} WRITE; UNLOCK TABLES")
    db.sql(f"UPDATE {table} SET v = 1 WHERE RAND(1) < 0.05")
    with Traffic(db, [table], rows) as traffic:
        traffic.await_commits(150)
    rest = parse_events(job.run().stdout)

    assert_replays_to_source(first + rest, db)
    ops = Counter(event["op"] for event in rest)
    if table == "keyless":
        assert rest[0]["op"] == "t"
    else:
        assert ops["t"] == 0 and ops["u"] > 0 and ops["r"] < rows


def test_standard_output_is_at_least_once_and_leaves_no_ghosts(db, job):
    create_table(db, "t", 50000)
    running = job.start_stalled()
    output = running.kill()
    events = parse_events(output)
    assert events and job.status()["records"]["written"] == 0
    # The sink has this row, though no checkpoint says so, and no later scan will find it.
    db.sql(f"DELETE FROM t WHERE id = {events[0]['after']['id']}")
    rows = {}
    for event in events + parse_events(job.run().stdout):
        rows[(event["after"] or event["before"])["id"]] = event["after"]
    delivered = Counter(canonical(row) for row in rows.values() if row)
    assert_same_rows("t", delivered, Counter(map(canonical, select(db, "t"))))


@pytest.mark.smoke
@pytest.mark.threads
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_clean_stop_of_the_tail_repeats_nothing(db, job, number):
    create_table(db, "t", 500)
    with Traffic(db, ["t"], 500) as traffic:
        for _ in range(3):
            running = job.start()
            running.logs("following")
            traffic.await_commits(50)
            running.stop(0, number)
            assert job.status()["phase"] == "stopped"
    job.run()
    assert_replays_to_source(job.events(), db)
    assert_no_repeats(job.events())


def test_a_stop_can_fall_inside_a_huge_transaction(db, job):
    create_table(db, "t", 60000)
    job.sink = "-"
    output = job.run().stdout
    db.sql("UPDATE t SET v = 1")
    running = job.start_stalled()
    running.process.terminate()
    running.logs("stopping")
    part = running.finish()
    assert 0 < part.count(b"\n") < 60000
    assert_replays_to_source(parse_events(output + part + job.run().stdout), db)


def test_a_second_signal_does_not_wait_for_a_stalled_sink(db, job):
    create_table(db, "t", 5000)
    running = job.start_stalled()
    running.until(lambda: running.process.terminate() or running.process.poll() is not None)
    running.finish(128 + signal.SIGTERM)
    assert "stopped without waiting for the sink" in running.log
    assert_replays_to_source(parse_events(job.run().stdout), db)


def test_a_second_process_is_refused(db, job):
    create_table(db, "t", 10)
    running = job.start()
    job.await_caught_up(running)
    assert f"in use by another tailrace (process {running.process.pid})" in job.fails(2)
    assert "already has content" in job.fails(2, "--state", "other")
    appending = ("--state", "other", "--set", "sink.writeMode=append")
    assert "another job is writing" in job.fails(2, *appending)
    assert job.status()["phase"] == "streaming"
    running.kill()
    assert job.status()["phase"] == "stopped"
    job.run()
    assert job.ops() == "r" * 10


def test_the_position_advances_while_the_captured_tables_are_idle(db, job):
    create_table(db, "t", 1)
    running = job.start()
    job.await_caught_up(running)
    db.sql("CREATE TABLE _other (n INT); INSERT INTO _other VALUES (1)")
    job.await_caught_up(running)
    db.sql("FLUSH BINARY LOGS")
    job.await_caught_up(running)
    running.until(lambda: job.status()["lagMs"] == 0)
    running.kill()
    db.sql(f"PURGE BINARY LOGS TO '{db.binlog_end()['file']}'; UPDATE t SET v = 1")
    job.run()
    assert job.ops() == "ru"


def test_a_purged_position_is_never_skipped(private_job):
    job = private_job()
    create_table(job.db, "t", 1)
    job.run()
    saved = job.status()["position"]
    job.db.sql("UPDATE t SET v = 1; FLUSH BINARY LOGS")
    while job.db.sql("SHOW BINARY LOGS")[0][0] == saved["file"]:
        job.db.sql(f"PURGE BINARY LOGS TO '{job.db.binlog_end()['file']}'")
    message = job.fails(1)
    assert f"{saved['file']}:{saved['pos']} is not in the server's binlog" in message
    assert job.status()["phase"] == "failed" and job.status()["lastError"] in message
    assert job.ops() == "r"


def test_a_reset_binlog_is_not_taken_for_the_old_one(private_job):
    job = private_job()
    db = job.db
    reset = "RESET MASTER" if db.mariadb else "RESET BINARY LOGS AND GTIDS"
    db.sql(f"CREATE TABLE t (id INT PRIMARY KEY); {reset}; INSERT INTO t VALUES (1)")
    job.run()
    db.sql(f"DO SLEEP(1); {reset}; INSERT INTO t VALUES (2); INSERT INTO t VALUES (3)")
    assert "its binlog has been reset" in job.fails(1)
    assert job.ops() == "r"


@pytest.mark.parametrize("policy", ["skip", "fail"])
def test_a_copy_that_starts_again_says_so_whatever_the_truncate_policy(db, job, policy):
    create_table(db, "keyless", 50000)
    job.settings["sink.onTruncate"] = policy
    running = job.start_stalled()
    running.process.terminate()
    running.logs("stopping")
    assert_replays_to_source(parse_events(running.finish() + job.run().stdout), db)


def test_a_stop_does_not_wait_for_a_slow_reader_to_take_the_whole_queue(db, job):
    create_table(db, "t", 50000)
    running = job.start_stalled("--until-caught-up")
    running.logs("copying as of")
    time.sleep(1)  # for the queue to fill
    running.process.terminate()
    output = b""
    while running.process.poll() is None:
        output += running.process.stdout.read1(16384)
        time.sleep(0.05)
    output += running.finish(128 + signal.SIGTERM)
    assert output.count(b"\n") < 8000, "the queue holds about 18,000"
    assert_replays_to_source(parse_events(output + job.run().stdout), db)


def test_state_refuses_another_source_sink_name_or_mode(db, job, private_job):
    create_table(db, "t", 1)
    job.run()
    assert "another sink" in job.fails(2, "--sink", "file:other.jsonl")
    assert "another sink" in job.fails(2, "--sink", "-")
    assert "another name" in job.fails(2, "--name", "x", "--state", "tailrace.state")
    assert "another mode" in job.fails(2, "--mode", "snapshot")
    assert "another source" in job.fails(2, "--source", private_job().source)
    assert job.status()["phase"] == "finished"
    job.run()
    assert job.ops() == "r" and not (job.home / "other.jsonl").exists()


def test_state_from_a_newer_version_is_refused(db, job):
    create_table(db, "t", 1)
    job.run()
    state = sqlite3.connect(job.home / "tailrace.state" / "state.db")
    assert state.execute("PRAGMA user_version").fetchone() == (1,)
    state.execute("PRAGMA user_version = 99")
    state.close()
    assert "format version 99" in job.fails(2)
    assert "format version 99" in tailrace("status", cwd=job.home, code=2).log


def test_tables_can_be_added_to_a_job_and_taken_out(db, job):
    for table in ("a", "b"):
        create_table(db, table, 3)
    job.tables = f"{db.name}.a"
    job.run()
    db.sql("UPDATE a SET v = 1; UPDATE b SET v = 1")
    job.tables = f"{db.name}.a,{db.name}.b"
    job.run()
    assert job.ops() == "rrruuurrr"
    assert_replays_to_source(job.events(), db)
    db.sql("DELETE FROM a; DELETE FROM b LIMIT 1")
    job.tables = f"{db.name}.b"
    assert "a is no longer captured" in job.run().log
    assert job.ops() == "rrruuurrrd"
    job.tables = f"{db.name}.*"
    job.run()
    assert job.ops() == "rrruuurrrdt"


def test_a_finished_snapshot_job_starts_afresh(db, job):
    create_table(db, "t", 5)
    job.run("--mode", "snapshot")
    db.sql("DELETE FROM t LIMIT 2")
    job.run("--mode", "snapshot")
    assert job.ops() == "rrr"
    assert job.status()["records"]["read"] == 3 and job.status()["phase"] == "finished"
    db.sql("DELETE FROM t LIMIT 1")
    job.run("--mode", "tail")
    assert job.ops() == "rrrd"


def test_an_unfinished_snapshot_resumes_unless_its_settings_changed(db, job):
    create_table(db, "t", 50000)
    running = job.start_stalled("--mode", "snapshot")
    running.process.terminate()
    running.logs("stopping")
    running.finish(128 + signal.SIGTERM)
    assert "snapshot in ./tailrace.state is unfinished" in job.fails(2, "--mode", "tail")
    done = job.run("--mode", "snapshot", "--set", "sink.zeroDates=null")
    assert "starting afresh" in done.log
    assert_replays_to_source(parse_events(done.stdout), db)


def test_a_write_that_fails_loses_nothing(db, job):
    create_table(db, "t", 20000)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3 << 20, 3 << 20))

    running = job.start("--until-caught-up", preexec_fn=limit_file_size)
    running.finish(1)
    assert "cannot write to" in job.status()["lastError"]
    job.run()
    assert_replays_to_source(job.events(), db)
