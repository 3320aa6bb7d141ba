"""An error of the source is waited out if it may pass, and is never taken for an answer."""

import pytest
from harness.job import only_error, tailrace, wait_until
from harness.mock_mysql import MockMysql, error_packet
from harness.oracle import assert_replays_to_source
from harness.proxy import Proxy
from harness.traffic import create_table

READS_BINLOG = "REPLICATION SLAVE, REPLICATION CLIENT ON *.*"
DUMP_REQUEST = b"SET @master_binlog_checksum"


@pytest.fixture
def proxy(db, job):
    with Proxy(db.server) as proxy:
        job.source = proxy.url
        job.settings |= {"source.tls.mode": "disabled", "retry.maxDelayMs": 50}
        yield proxy


@pytest.mark.parametrize("number", [1040, 1047, 1129, 1135, 1203, 1226])
def test_a_login_that_is_refused_for_now_is_tried_again(tmp_path, number):
    with MockMysql(plugin="mysql_native_password") as server:
        server.error = number
        job = ["--source", f"mysql://cdc:word@127.0.0.1:{server.port}", "--tables", "d.*"]
        retries = ["--set", "retry.maxAttempts=2", "--set", "retry.maxDelayMs=1"]
        message = only_error(tailrace("run", *job, *retries, cwd=tmp_path, code=1))
    assert "giving up after 2 attempts" in message and f"error {number}" in message


def test_a_job_waits_while_its_account_has_no_connections_left(db, job):
    create_table(db, "t", 3)
    job.source = db.user(*db.documented_grants())
    user = job.source.removeprefix("mysql://").split(":")[0]
    job.run()
    db.sql(f"ALTER USER {user} WITH MAX_USER_CONNECTIONS 1; UPDATE t SET v = 1")
    running = job.start("--set", "retry.maxDelayMs=50")
    running.logs("error 1226")
    db.sql(f"ALTER USER {user} WITH MAX_USER_CONNECTIONS 0")
    job.await_caught_up(running)
    running.stop()
    assert job.ops() == "rrruuu"


@pytest.mark.servers("mysql-8.4")
@pytest.mark.parametrize("statement", [b"SHOW BINARY LOGS", b"SHOW BINARY LOG ST", DUMP_REQUEST])
def test_only_proof_of_a_gap_is_a_purge(db, job, proxy, statement):
    create_table(db, "t", 2)
    job.settings["source.onPurged"] = "resnapshot"
    job.run()
    db.sql("UPDATE t SET v = 1")

    def refuse_once(number):
        def reply(data):
            if statement in data:
                proxy.on_request = lambda data: None
                return error_packet(1, number, "not now")

        proxy.on_request = reply

    refuse_once(1105)  # ER_UNKNOWN_ERROR
    message = job.fails(1)
    assert "error 1105" in message and "purged" not in message
    refuse_once(1047)
    log = job.run().log
    assert "retrying" in log and "error 1047" in log
    assert job.ops() == "rruu"


@pytest.mark.servers("mysql-8.4")
def test_a_snapshot_does_not_give_the_binlog_up_for_want_of_a_connection(db, job):
    create_table(db, "t", 2)
    job.source = db.user(*db.documented_grants(), options="WITH MAX_USER_CONNECTIONS 1")
    done = job.run("--mode", "snapshot", "--set", "retry.maxDelayMs=1", code=1)
    assert "error 1226" in only_error(done) and "without the binlog" not in done.log


@pytest.mark.servers("mysql-5.7", "mariadb")
@pytest.mark.parametrize("other", ["'ab'", "'a', '', 2"])
def test_an_xa_commit_under_the_tables_locks_is_seen(db, job, proxy, other):
    """Transaction 'a' commits between the views and the position, and one with a like id comes."""
    create_table(db, "t", 2)
    create_table(db, "_other", 1)

    def prepare(xid, statement):
        with db.connect() as connection:
            for step in (f"XA START {xid}", statement, f"XA END {xid}", f"XA PREPARE {xid}"):
                connection.query(step)
            session = connection.thread_id()
        gone = f"SELECT COUNT(*) = 0 FROM information_schema.PROCESSLIST WHERE ID = {session}"
        wait_until(lambda: db.value(gone))

    steps = [b"START TRANSACTION WITH CONSISTENT SNAPSHOT", b"SHOW MASTER STATUS"]

    def commit_in_between(data):
        if steps and steps[0] in data:
            steps.pop(0)
            if not steps:
                db.sql("XA COMMIT 'a'")
                prepare(other, "INSERT INTO _other VALUES (-1, 0, '')")

    prepare("'a'", "UPDATE t SET v = 1")
    proxy.on_request = commit_in_between
    job.run("--set", "snapshot.lock=tables", "--set", "speed.channel=1")
    db.sql(f"XA ROLLBACK {other}")
    assert not steps
    assert_replays_to_source(job.events(), db)


@pytest.mark.servers("mysql-8.4")
def test_nothing_follows_on_unasked_from_a_snapshot_that_took_no_lock(db, job):
    create_table(db, "t", 2)
    without_lock = job.source = db.user(f"SELECT ON {db.name}.*", READS_BINLOG)
    assert "taking no lock" in job.run("--mode", "snapshot").log
    for mode in ("initial", "tail"):
        assert "was made without a lock" in job.fails(2, "--mode", mode)

    job.source = db.server.url
    job.run("--mode", "snapshot")
    db.sql("UPDATE t SET v = 1")
    job.run()
    assert job.ops() == "rruu"

    job.source, job.sink = without_lock, "-"
    job.run("--mode", "snapshot", "--state", "accepted")
    job.run("--set", "snapshot.lock=none", "--state", "accepted")
    db.sql("UPDATE t SET v = 2")
    assert job.run("--state", "accepted").stdout.count(b"\n") == 2
