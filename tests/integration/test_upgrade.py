"""The state that a released program has left opens whole, wherever it is kept."""

import contextlib
import json
import shutil

import pytest
from harness import dirty, released
from harness.group import Group
from harness.kafka import Broker
from harness.oracle import assert_no_repeats, assert_replays_to_source
from harness.paths import PROGRAM
from harness.pools import Scheduler, create, frozen, guard, pool_states, task_states
from harness.target import make_target
from harness.traffic import create_table
from test_many_tables import numbered, use_scratch_tables
from test_online_change import percona

pytestmark = pytest.mark.servers("mysql-8.4")
ROWS = 3000


@pytest.fixture(params=released.RELEASES.values())
def old(request, job):
    """The job, run by a released program until the test upgrades it."""
    job.program = released.build(request.param)
    return job


def upgrade(job):
    """Requires that both programs read the same from the directory."""

    def read():
        status = job.status()
        kept = ("phase", "position", "records", "operations", "dirty", "frozen", "stale")
        return {key: status[key] for key in kept}, dirty.listed(job)

    before = read()
    job.program = PROGRAM
    assert read() == before


def assert_events_exact(events, db):
    assert_replays_to_source(events, db)
    assert_no_repeats(events)


@pytest.fixture(params=["file", "kafka", "mariadb", "postgresql"])
def assert_exact(request, shared_server, db, job):
    """Gives the job its sink. The function compares that with the source."""
    if request.param == "file":
        job.settings["state"] = "tailrace.state"
        yield lambda: assert_events_exact(job.events(), db)
    elif request.param == "kafka":
        broker = Broker(shared_server("kafka"), job)
        yield lambda: assert_events_exact(broker.events(*(t for (t,) in db.sql("SHOW TABLES"))), db)
    else:
        with contextlib.closing(make_target(shared_server(request.param), job)) as target:
            yield target.assert_equal
            job.close()


def test_a_half_done_copy_goes_on(db, old, assert_exact):
    create_table(db, "t", ROWS)
    create_table(db, "by_text", ROWS)
    running = old.start("--set", "speed.record=1000")
    old.await_rows(running, 200)
    running.kill()
    assert 0 < old.status()["operations"]["r"] < 2 * ROWS
    upgrade(old)
    if not old.sink.startswith("file:"):  # the sink's own state has to do
        shutil.rmtree(old.home / "tailrace.state")
    db.sql("UPDATE t SET v = 1 WHERE id % 7 = 0; DELETE FROM t WHERE id % 11 = 0")
    db.sql("ALTER TABLE by_text MODIFY v BIGINT; UPDATE by_text SET v = 1 << 40")
    old.call("check", *old.arguments()[1:])
    assert "resuming" in old.run().log
    assert old.status()["operations"]["t"] == 0
    assert_exact()


@pytest.mark.parametrize("key", ["k, id DESC", "s, id"])
def test_a_half_done_copy_keeps_its_order_and_its_key(db, old, key):
    """Version 0.1.0 read every key upwards, and did not use one with a SET."""
    db.sql(f"""CREATE TABLE t (k INT, s SET('a', 'b'), id INT, pad TEXT, PRIMARY KEY ({key}));
        INSERT INTO t SELECT n % 2, n % 4, n, REPEAT('p', 500) FROM {db.numbers(ROWS)}""")
    old.settings["snapshot.chunkRows"] = 700
    running = old.start("--set", "speed.record=1000")
    old.await_rows(running, 200)
    running.kill()
    assert 0 < old.status()["operations"]["r"] < ROWS
    upgrade(old)
    db.sql("UPDATE t SET pad = '' WHERE id % 7 = 0; DELETE FROM t WHERE id % 11 = 0")
    old.run()
    assert old.status()["operations"]["t"] == (key == "s, id")
    assert_events_exact(old.events(), db)


@pytest.mark.memory
def test_dirty_records_a_frozen_table_and_its_pool_are_kept(db, old, assert_exact):
    create(db, "t")
    dirty.create(db, "wide")
    dirty.insert(db, range(4), table="wide")
    db.sql("ALTER TABLE wide MODIFY v TEXT; UPDATE wide SET v = REPEAT('x', 9000) WHERE id < 2")
    old.settings["speed.byteCapacity"] = 5000
    dirty.limit(old, record=2)
    guard(old, {"maxDeletedRows": 10})
    scheduler = Scheduler(old, {"report": ["mart"], "mart": ["t"]})
    old.run(code=3)
    db.sql("DELETE FROM t WHERE id > 100")
    old.run(code=5)
    upgrade(old)

    db.sql("UPDATE t SET v = 0 WHERE id = 1")
    old.run(code=5)
    assert frozen(old) == ["t"] and pool_states(old) == ["frozen"] and dirty.ids(old) == [0, 1]
    assert task_states(old) == {"mart": "frozen", "report": "frozen"}
    assert dirty.counts(old) == {"read": 305, "written": 202, "held": 101, "dirty": 2}

    del old.settings["speed.byteCapacity"]
    old.command("dirty", "replay")
    old.command("thaw", "--deliver")
    old.run()
    assert sorted(scheduler.calls("stop")) == scheduler.calls("rerun") == ["mart", "report"]
    assert pool_states(old) == ["thawed"] and dirty.ids(old) == []
    assert_exact()


def test_rotated_files_go_on(db, old):
    create_table(db, "t", 500)
    old.sink, old.settings["sink.rotate.bytes"] = f"file:{old.home}/t.jsonl", 50000
    old.run()
    upgrade(old)
    db.sql("UPDATE t SET v = 1")
    old.run()
    lines = [line for path in sorted(old.home.glob("t_*")) for line in path.open()]
    assert_events_exact([json.loads(line) for line in lines], db)


@pytest.mark.parametrize("mode", ["initial", "snapshot"])
def test_a_path_that_ends_in_parquet_goes_on_as_json(db, old, mode):
    create_table(db, "t", 3)
    old.sink = f"file:{old.home}/t.parquet"
    old.run("--mode", mode)
    upgrade(old)
    for value in (1, 2):
        db.sql(f"UPDATE t SET v = {value}")
        assert "goes on as json" in old.run("--mode", mode).log
    (path,) = old.home.glob("*.parquet")
    assert_events_exact([json.loads(line) for line in path.read_text().splitlines()], db)


def test_a_table_that_was_taken_out_is_remembered(db, old):
    create(db, "t", "u", rows=2)
    old.run()
    old.tables = f"{db.name}.t"
    old.run()
    upgrade(old)
    db.sql("ALTER TABLE u ADD w INT; DELETE FROM u LIMIT 1")
    old.run()
    old.tables = f"{db.name}.*"
    old.run()
    assert old.ops() == "rrrrtr"


def test_a_tables_rows_are_counted_from_its_account(db, old):
    create(db, "t", rows=5)
    old.run()
    db.sql("DELETE FROM t LIMIT 2")
    old.run()
    upgrade(old)
    db.sql("DELETE FROM t LIMIT 1")
    old.run()
    percona(db, "t", "ADD m INT")
    old.run()
    assert old.ops() == "rrrrrddd"


def test_the_tables_that_it_saw_dropped_are_folded(db, old):
    create(db, "t", rows=1)
    old.run()
    use_scratch_tables(db, numbered(30))
    old.run()
    upgrade(old)
    before = dirty.counts(old)
    old.run()
    assert dirty.counts(old) == before and len(old.status()["tables"]) == 1 + 20 + 1


def test_a_workers_job_moves_with_its_held_changes(db, old, broker):
    create(db, "t")
    group = Group(old, broker)
    group.write("t", guards=[{"tables": ["*.t"], "maxDeletedRows": 10}])
    worker = group.start("--state", "old")
    group.await_caught_up("t")
    db.sql("DELETE FROM t WHERE id > 100")
    group.until("t", lambda status: status["records"]["held"] == 100)
    worker.running.stop()

    old.program = PROGRAM
    group.start("--state", "new")
    group.until("t", lambda status: status["frozen"] and status["phase"] == "streaming")
    group.command("t", "thaw", "--deliver")
    group.until("t", lambda status: status["operations"]["d"] == 100)
    assert_events_exact(group.events("t"), db)
