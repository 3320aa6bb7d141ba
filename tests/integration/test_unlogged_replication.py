"""A server that applies other servers' writes must log them, and a Galera node is not its peers."""

import pytest
from harness.job import only_error, tailrace, wait_until

UNLOGGED = "does not log what it replicates"


def assert_refused(job, *parts):
    """By check and by run, which gives the message."""
    done = tailrace("check", *job.arguments()[1:], cwd=job.home, code=2)
    message = job.fails(2)
    assert all(part in message and part in done.stdout.decode() for part in parts), message
    return message


@pytest.mark.servers("mariadb")
def test_a_stopped_or_new_replica_is_refused(db, private_job):
    """The shared server is the primary, and `job` captures the replica."""
    job = private_job("--server-id=2", "--relay-log=relay", "--gtid-domain-id=2")
    replica, admin = job.db, job.source
    replica.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    job.source = user = replica.user(*replica.documented_grants())
    running = job.start()
    job.await_caught_up(running)

    # A named connection comes and goes between two looks of the running job.
    start = db.binlog_end()
    primary = f"MASTER_HOST = '127.0.0.1', MASTER_PORT = {db.server.port}, MASTER_USER = 'root'"
    place = f"MASTER_LOG_FILE = '{start['file']}', MASTER_LOG_POS = {start['pos']}"
    replica.sql(f"CREATE DATABASE {db.name}; CHANGE MASTER 'east' TO {primary}, {place}")
    db.sql("CREATE TABLE replicated (id INT)")
    replica.sql("START SLAVE 'east'")
    wait_until(lambda: replica.sql(f"SHOW TABLES IN {db.name}"), "the replica")
    replica.sql("STOP SLAVE 'east'")
    running.finish(2)
    assert UNLOGGED in only_error(running) and "resnapshot" in running.log

    job.source = admin
    assert_refused(job, "is a replica", UNLOGGED)
    job.source = user
    message = assert_refused(job, UNLOGGED, "GRANT SLAVE MONITOR")
    replica.sql("RESET SLAVE 'east' ALL")
    replica.sql(message.partition("Run: ")[2])
    job.run()

    job.source = replica.user(*replica.documented_grants())
    replica.sql(f"SET GLOBAL gtid_slave_pos = ''; CHANGE MASTER TO {primary}")
    assert_refused(job, UNLOGGED)
