"""Each way of tying a copy to the binlog."""

import pytest
from harness.oracle import assert_no_repeats, assert_replays_to_source, select
from harness.servers import ALL
from harness.traffic import Traffic, create_table

READS_BINLOG = "REPLICATION SLAVE, REPLICATION CLIENT ON *.*"
TABLES = ["by_integer", "by_text", "keyless"]


@pytest.mark.servers(*ALL)
@pytest.mark.parametrize("lock, says", [("auto", "locking the tables themselves"), ("tables", "")])
def test_a_user_without_reload_gets_an_exact_boundary(db, job, lock, says):
    for table in TABLES:
        create_table(db, table, 2000)
    job.source = db.user(f"SELECT, LOCK TABLES ON {db.name}.*", READS_BINLOG)
    with Traffic(db, TABLES, 2000):
        log = job.run("--set", f"snapshot.lock={lock}").log
        job.command("resnapshot", "--tables", f"{db.name}.by_text")
        job.run("--set", f"snapshot.lock={lock}")
    job.run()
    assert says in log and "the tables' read locks were held" in log
    assert_replays_to_source(job.events(), db)
    assert_no_repeats(job.events())
    assert job.status()["position"]["gtids"] in (None, db.gtids())


def test_a_lock_that_is_named_is_never_swapped_for_another(db, job):
    create_table(db, "t", 1)
    job.source = db.user(f"SELECT, LOCK TABLES ON {db.name}.*", READS_BINLOG)
    assert "GRANT RELOAD" in job.fails(2, "--set", "snapshot.lock=global")
    job.source = db.user(*db.documented_grants())
    assert "GRANT SELECT, LOCK TABLES" in job.fails(2, "--set", "snapshot.lock=tables")


def test_without_a_lock_changes_may_repeat_but_none_is_lost(db, job):
    create_table(db, "t", 2000)
    job.source = db.user(f"SELECT ON {db.name}.*", READS_BINLOG)
    assert "needs the global read lock" in job.fails(2)
    with Traffic(db, ["t"], 2000):
        assert "may repeat" in job.run("--set", "snapshot.lock=none").log
    job.run()
    rows = {}
    for event in job.events():
        rows.pop((event["before"] or {}).get("id"), None)
        rows |= {event["after"]["id"]: event["after"]} if event["after"] else {}
    assert rows == {row["id"]: row for row in select(db, "t")}


def test_a_snapshot_job_needs_only_select(db, job):
    create_table(db, "t", 4000)
    create_table(db, "heap", 5, "ENGINE = MyISAM")
    job.source = db.user(f"SELECT ON {db.name}.*")
    running = job.start("--mode", "snapshot", "--set", "speed.record=200")
    job.await_rows(running, 1)
    running.kill()
    assert "taking no lock" in running.log and "without the binlog" in running.log
    job.run("--mode", "snapshot")
    assert_replays_to_source(job.events(), db)
    assert job.status()["position"] is None
    assert "made without the binlog" in job.fails(2)


def test_a_snapshot_job_needs_no_binlog(private_job):
    job = private_job("--skip-log-bin")
    create_table(job.db, "t", 3)
    for _ in range(2):
        job.run("--mode", "snapshot")
    assert job.ops() == "rrr"
