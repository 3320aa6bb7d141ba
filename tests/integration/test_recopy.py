"""Long copies, and copies beside a running tail."""

import pytest
from harness.job import only_error
from harness.oracle import assert_no_repeats, assert_replays_to_source
from harness.traffic import KEYS, Traffic, create_table

ROWS = 4000


@pytest.fixture
def slow(job):
    """A job whose copy of ROWS rows takes seconds."""
    job.settings |= {"speed.record": 1500, "snapshot.chunkRows": 500}
    return job


def assert_exact(job, running=None):
    if running:
        running.stop()
    job.run("--set", "speed.record=0")
    assert_replays_to_source(job.events(), job.db)
    assert_no_repeats(job.events())
    assert job.status()["records"]["written"] == len(job.events())


def ops_of(job, table):
    return "".join(event["op"] for event in job.events() if event["source"]["table"] == table)


def assert_flows_during_copy(job, running):
    """The copy is far too slow to end in the time that any test waits."""
    job.await_phase(running, "snapshot")
    running.until(lambda: "r" in ops_of(job, "large").rpartition("t")[2])
    job.db.sql("INSERT INTO small VALUES (1)")
    running.until(lambda: ops_of(job, "small") == "c")
    assert job.status()["phase"] == "snapshot"


@pytest.mark.threads
@pytest.mark.parametrize("key", ["PRIMARY KEY", "KEY"])
def test_other_tables_flow_during_a_resnapshot(db, job, key):
    db.sql(f"CREATE TABLE large (id INT, v INT, {key} (id)); CREATE TABLE small (n INT)")
    db.sql(f"INSERT INTO large SELECT n, 0 FROM {db.numbers(20000)}")
    job.run()
    running = job.start("--set", "speed.record=100")
    job.await_caught_up(running)
    job.command("resnapshot", "--tables", f"{db.name}.l*")
    assert_flows_during_copy(job, running)
    db.sql("UPDATE large SET v = 1 WHERE id % 50 = 0; INSERT INTO small VALUES (2)")
    running.until(lambda: ops_of(job, "small") == "cc")
    running.kill()
    assert_exact(job)
    assert ops_of(job, "large").count("t") == (1 if key == "PRIMARY KEY" else 2)


def test_other_tables_flow_while_an_added_one_is_copied(db, job):
    create_table(db, "large", 20000)
    db.sql("CREATE TABLE small (n INT)")
    job.tables = f"{db.name}.small"
    job.run()
    job.tables = f"{db.name}.*"
    running = job.start("--set", "speed.record=100")
    assert_flows_during_copy(job, running)
    assert_exact(job, running)


@pytest.mark.parametrize("mode", ["initial", "tail", "snapshot"])
def test_a_resnapshot_waits_for_the_next_start_and_mends_a_stale_table(db, job, mode):
    for table in ("t", "other"):
        create_table(db, table, 2)
    job.run("--mode", mode)
    before = job.ops()
    assert "matches none" in only_error(job.command("resnapshot", "--tables", "no.such", code=2))
    db.sql("ALTER TABLE t MODIFY v TEXT")
    db.sql("DELETE FROM other" if mode == "snapshot" else "DO 0")
    job.command("resnapshot", "--tables", f"{db.name}.t")
    job.run("--mode", mode, "--set", "sink.onTruncate=fail", code=6 if mode == "snapshot" else 0)
    assert job.ops() == before + "trr" and job.stale() == (["other"] if mode == "snapshot" else [])
    assert job.events()[-1]["after"]["v"] == "0"


def test_a_resnapshot_that_can_take_no_lock_is_dropped(db, job):
    create_table(db, "t", 1)
    job.source = db.user(f"SELECT ON {db.name}.*", "REPLICATION SLAVE, REPLICATION CLIENT ON *.*")
    running = job.start("--mode", "tail")
    job.await_caught_up(running)
    job.command("resnapshot", "--tables", "*.*")
    running.logs("no table is copied again")
    db.sql("DELETE FROM t")
    job.await_caught_up(running)
    assert job.ops() == "d"


def test_a_slow_tail_commits_within_a_rows_event(db, followed):
    db.sql(f"INSERT INTO t (id) SELECT n + 1 FROM {db.numbers(1000)}")
    running = followed.start("--set", "speed.record=5")
    running.until(lambda: followed.status()["operations"]["c"])
    assert followed.status()["operations"]["c"] < 1000
    running.kill()
    assert_exact(followed)


@pytest.mark.threads
def test_a_long_copy_renews_its_views_under_traffic(db, slow):
    tables = [*KEYS, "keyless"]
    for table in tables:
        create_table(db, table, 1500)
    with Traffic(db, tables, 1500, pause_s=0.05):
        running = slow.start("--set", "snapshot.viewSeconds=1", "--set", "speed.channel=2")
        running.logs("following")
    slow.await_caught_up(running)
    assert running.log.count("copying as of") > 1
    assert_exact(slow, running)
    assert "t" not in slow.ops()


def test_a_long_copy_does_not_outlive_the_binlog(private_job):
    job = private_job()
    db = job.db
    create_table(db, "t", 20000)
    running = job.start("--set", "speed.record=200", "--set", "snapshot.viewSeconds=1")
    job.await_rows(running, 1)
    db.sql("UPDATE t SET v = 1 WHERE id % 999 = 0; FLUSH BINARY LOGS")
    running.until(lambda: job.status()["position"]["file"] == db.binlog_end()["file"])
    running.stop()
    db.sql(f"PURGE BINARY LOGS TO '{db.binlog_end()['file']}'")
    assert "t" not in job.ops() and len(job.events()) < 20000
    assert_exact(job)


@pytest.mark.parametrize("table", ["by_text", "keyless"])
def test_a_waiting_alter_gets_its_turn_though_the_sink_is_stuck(db, job, table):
    create_table(db, table, 150000)
    job.source = db.user(
        f"SELECT ON {db.name}.*", "REPLICATION SLAVE, REPLICATION CLIENT, RELOAD ON *.*"
    )
    running = job.start_stalled("--until-caught-up")
    db.sql(f"SET lock_wait_timeout = 20; ALTER TABLE {table} COMMENT 'altered'")
    running.logs("makes way")
    job.output.write_bytes(running.finish())
    assert_replays_to_source(job.events(), db)
    assert job.ops().count("t") == (table == "keyless")


@pytest.mark.parametrize(
    "ddl, restarts",
    [
        ("ALTER TABLE t ADD KEY (v), MODIFY pad TEXT", False),
        ("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (v, id)", True),
        ("ALTER TABLE t MODIFY v TEXT", True),
        ("RENAME TABLE t TO u", True),
    ],
)
def test_ddl_restarts_a_copy_only_if_it_must(db, slow, ddl, restarts):
    create_table(db, "t", ROWS)
    db.sql("CREATE TABLE whole (n INT)")
    slow.tables = f"{db.name}.whole"
    slow.run()
    slow.tables = f"{db.name}.*"
    running = slow.start("--set", "speed.record=200")
    slow.await_rows(running, 1)
    db.sql(f"UPDATE t SET v = 1 WHERE id % 99 = 0; {ddl}; INSERT INTO whole VALUES (1)")
    running.until(lambda: ops_of(slow, "whole") == "c")
    assert_exact(slow, running)
    assert ("t" in slow.ops()) == restarts and slow.stale() == []


@pytest.mark.parametrize(
    "limits", [{"record": 2000}, {"byte": 600000}, {"record": 9000, "byte": 600000}]
)
@pytest.mark.servers("mysql-8.4")
def test_no_number_of_channels_gets_past_a_rate_limit(db, job, limits):
    """That the job is no slower than its limit is for the benchmark to show."""
    create_table(db, "t", ROWS)
    job.settings |= {f"speed.{name}": limit for name, limit in limits.items()}
    job.run("--set", "speed.channel=8", "--set", "snapshot.chunkRows=100")
    times = [event["ts_ms"] for event in job.events()]
    amounts = {"record": ROWS, "byte": job.output.stat().st_size}
    for name, limit in limits.items():
        assert amounts[name] / ((max(times) - min(times)) / 1000) < limit * 1.05
