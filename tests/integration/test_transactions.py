"""Only what commits is delivered, once, and at its commit."""

import contextlib

import pytest
from harness.job import parse_events
from harness.oracle import assert_no_repeats, assert_replays_to_source
from harness.servers import ALL, Database

pytestmark = pytest.mark.servers(*ALL)


def fill(db, rows):
    return f"INSERT INTO t SELECT n + 10, REPEAT('x', 100) FROM {db.numbers(rows)}"


def prepare(db, xid, script):
    """Gives the session, since only some servers let another end the transaction while it lives."""
    session = db.connect()
    with session.cursor() as cursor:
        cursor.execute(f"XA START {xid}; {script}; XA END {xid}; XA PREPARE {xid}")
        while cursor.nextset():
            pass
    return session


@pytest.mark.parametrize("rows", [1, 30000])
def test_rows_that_were_logged_and_then_undone_are_not_delivered(db, followed, rows):
    db.sql("CREATE TABLE _trace (n INT) ENGINE = MyISAM")
    db.sql(f"BEGIN; {fill(db, rows)}; CREATE TEMPORARY TABLE aside (n INT); ROLLBACK")
    # With GTIDs, one transaction cannot write both kinds of table.
    unsafe = "DO 0" if db.server.kind == "mysql-9" else "INSERT INTO _trace VALUES (1)"
    db.sql(
        f"BEGIN; INSERT INTO t VALUES (2, 'kept'); SAVEPOINT `a b`; {fill(db, rows)}; {unsafe};"
        "ROLLBACK TO `A B`; INSERT INTO t VALUES (3, 'kept'); COMMIT"
    )
    followed.run()
    assert followed.ops() == "rcc"
    assert_replays_to_source(followed.events(), db)


def test_xa_rows_wait_for_their_commit_across_restarts_and_files(db, followed):
    xids = ["'a'", "x'00ff', 'b', 7", "'a', 'c'"]
    sessions = [prepare(db, x, f"INSERT INTO t VALUES ({n + 2}, 'x')") for n, x in enumerate(xids)]
    db.sql("FLUSH BINARY LOGS; INSERT INTO t VALUES (9, 'plain'); FLUSH BINARY LOGS")
    followed.run()
    assert followed.ops() == "rc"
    sessions[2].query(f"XA COMMIT {xids[2]}")
    sessions[0].query(f"XA ROLLBACK {xids[0]}")
    again = prepare(db, xids[0], "INSERT INTO t VALUES (5, 'again')")
    followed.run()
    sessions[1].query(f"XA COMMIT {xids[1]}")
    again.query(f"XA COMMIT {xids[0]}")
    followed.run()
    assert [event["after"]["id"] for event in followed.events()] == [1, 9, 4, 3, 5]
    assert_no_repeats(followed.events())


def test_a_stop_within_a_large_xa_transaction_repeats_nothing(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(100))")
    job.sink = "-"
    job.run()
    with prepare(db, "'large'", fill(db, 90000)) as session:
        db.sql("CREATE TABLE other (n INT)")
        session.query("XA COMMIT 'large'")
    first = parse_events(job.start_stalled().stop())
    rest = parse_events(job.run().stdout)
    assert first and rest
    assert_no_repeats(first + rest)
    assert_replays_to_source(first + rest, db)


@pytest.mark.servers("mysql-8.4", "mariadb")
def test_an_xa_transaction_whose_rows_were_purged_stops_the_job(private_job):
    job = private_job()
    job.db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    prepare(job.db, "'old'", "INSERT INTO t VALUES (1)").close()
    job.db.server.stop()  # only then does MariaDB let go of the file
    job.db.server.start()
    with contextlib.closing(Database(job.db.server)) as admin:
        admin.sql(f"PURGE BINARY LOGS TO '{admin.binlog_end()['file']}'")
        job.run()
        admin.sql("XA COMMIT 'old'")
    message = job.fails(1)
    assert "has been purged" in message
    job.go_past(message)
    assert job.ops() == "tr"
