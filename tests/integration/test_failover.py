"""A job goes on from a replica by GTID, and refuses any other server."""

import contextlib

import pytest
from harness.job import parse_events
from harness.oracle import assert_no_repeats, assert_replays_to_source
from harness.proxy import Proxy
from harness.replica import Replica, gtid_options
from harness.servers import ALL
from harness.traffic import Traffic, create_table


@pytest.fixture
def cluster(private_job, kind, tmp_path):
    """Makes a job on a primary, and a replica with the given options."""
    with contextlib.ExitStack() as stack:

        def make(*options, gtids=True):
            common = gtid_options(kind) if gtids else []
            job = private_job(*common)
            replica = Replica(job.db, tmp_path / "replica", *common, *options)
            return job, stack.enter_context(contextlib.closing(replica))

        yield make


@pytest.mark.servers(*ALL)
def test_a_running_job_follows_its_address_to_a_promoted_replica(cluster):
    job, replica = cluster()
    create_table(job.db, "t", 500)
    with Proxy(job.db.server) as proxy:
        job.source = proxy.url
        running = job.start("--set", "retry.maxDelayMs=200")
        with Traffic(job.db, ["t"], 500) as traffic:
            running.logs("following")
            replica.control("STOP")
            traffic.await_commits(50)
            job.db.sql("FLUSH BINARY LOGS; ALTER TABLE t ADD KEY (v)")
        job.await_caught_up(running)
        assert job.status()["position"]["gtids"] == job.db.gtids()

        proxy.point_at(replica.server)
        running.logs("the server lacks transactions")
        job.db.sql("UPDATE t SET v = v + 1 LIMIT 7")
        replica.control("START")
        replica.promote()
        job.db = replica.db
        with Traffic(job.db, ["t"], 500):
            running.logs("going on by GTID")
        job.await_caught_up(running)
    running.stop()
    assert job.status()["position"]["gtids"] == job.db.gtids()
    assert_replays_to_source(job.events(), job.db)
    assert {event["source"]["server_id"] for event in job.events()} == {1, 2}


def test_a_failover_can_fall_inside_a_transaction_or_a_snapshot(cluster):
    job, replica = cluster("--binlog-row-event-max-size=1024")  # which splits rows differently
    db = job.db
    create_table(db, "copied", 60000)
    db.sql("CREATE TABLE logged LIKE copied")
    copying, tailing = ("--state", "copying"), ("--state", "tailing", "--mode", "tail")
    job.tables = f"{db.name}.copied"
    copied = parse_events(job.start_stalled(*copying).stop())
    job.tables = f"{db.name}.logged"
    job.run(*tailing)
    db.sql("INSERT INTO logged SELECT * FROM copied; UPDATE copied SET v = 1 WHERE id % 999 = 0")
    logged = parse_events(job.start_stalled(*tailing).stop())
    assert 0 < len(logged) < 60000 and 0 < len(copied) < 60000

    replica.promote()
    job.source = replica.server.url
    logged += parse_events(job.start_stalled(*tailing).stop())
    logged += parse_events(job.run(*tailing).stdout)
    job.tables = f"{db.name}.copied"
    copied += parse_events(job.run(*copying).stdout)
    assert_replays_to_source(copied + logged, replica.db)
    assert "t" not in {event["op"] for event in copied + logged}


def test_a_resnapshot_does_not_change_which_rows_of_a_split_transaction_are_done(cluster):
    job, replica = cluster()
    db = job.db
    db.sql("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a")
    job.run()
    db.sql(f"BEGIN; INSERT INTO b SELECT n FROM {db.numbers(100)}")
    db.sql(f"INSERT INTO a SELECT n FROM {db.numbers(90000)}; COMMIT")
    running = job.start("--set", "speed.record=300")
    running.until(lambda: "a" in {event["source"]["table"] for event in job.events()})
    running.stop()
    job.command("resnapshot", "--tables", "*.b")
    replica.promote()
    job.source = replica.server.url
    job.run()
    assert_replays_to_source(job.events(), replica.db)


@pytest.mark.servers("mysql-8.4")
def test_a_replica_that_was_seeded_from_a_backup_can_be_left_and_joined(cluster):
    job, replica = cluster()
    primary = job.db
    create_table(primary, "t", 3)
    replica.catch_up()
    replica.db.sql("STOP REPLICA; RESET BINARY LOGS AND GTIDS")
    replica.db.sql(f"SET GLOBAL gtid_purged = '{primary.gtids()}'; START REPLICA")
    for server in (replica.server, primary.server, replica.server):
        primary.sql("UPDATE t SET v = v + 1")
        replica.catch_up()
        job.source = server.url
        job.run("--set", "snapshot.lock=tables")
    assert job.ops() == "rrr" + "uuu" * 2
    assert_replays_to_source(job.events(), primary)


def test_transactions_that_the_new_server_logs_in_another_order_come_once(cluster):
    job, replica = cluster()
    job.db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    replica.catch_up()
    replica.control("STOP")
    job.run()
    replica.db.sql("SET gtid_domain_id = 7" if job.db.mariadb else "DO 0")
    replica.db.sql("INSERT INTO t VALUES (100)")
    job.db.sql("INSERT INTO t VALUES (1); ALTER TABLE t ADD KEY k (id); INSERT INTO t VALUES (2)")
    job.run()
    job.db.sql("INSERT INTO t VALUES (3)")
    replica.control("START")
    replica.promote()
    job.source = replica.server.url
    job.run()
    assert [event["after"]["id"] for event in job.events()] == [1, 2, 100, 3]


@pytest.mark.servers("mysql-8.4")
def test_without_gtids_a_replica_is_refused_until_the_job_is_moved(cluster):
    job, replica = cluster(gtids=False)
    create_table(job.db, "t", 3)
    job.run()
    replica.promote()
    job.source = replica.server.url
    assert "another source" in job.fails(2)
    job.command("position", "--to", replica.db.position())
    replica.db.sql("DELETE FROM t LIMIT 1")
    job.run()
    assert job.ops() == "rrrdtrr" and job.stale() == []


def test_a_replica_can_be_the_source(cluster):
    job, replica = cluster()
    tables = ["by_integer", "keyless"]
    for table in tables:
        create_table(job.db, table, 3000)
    replica.catch_up()
    job.source = replica.server.url
    with Traffic(job.db, tables, 3000):
        job.run()
    replica.catch_up()
    job.run()
    assert_replays_to_source(job.events(), job.db)
    assert_no_repeats(job.events())


def test_a_replica_that_does_not_log_what_it_replicates_is_refused(cluster):
    job, replica = cluster("--log-slave-updates=OFF")
    create_table(job.db, "t", 1)
    replica.catch_up()
    job.source = replica.server.url
    assert "does not log what it replicates" in job.fails(2)
