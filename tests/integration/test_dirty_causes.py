"""Each stage's dirty records from a real cause, for each kind of sink."""

import json
import random

import pytest
from harness.dirty import counts, create, ids, insert, limit, listed

pytestmark = [pytest.mark.servers("mysql-8.4"), pytest.mark.memory]
SNAPSHOT = ("--mode", "snapshot")
# The first is seen before a row is sent, and the others only by the server.
STRICT = {
    "value": "v VARCHAR(3)",
    "rejected": "v VARCHAR(9), CONSTRAINT c CHECK (v <> 'spoilt')",
}


def held(target):
    return [n for (n,) in target.sql("SELECT id FROM t ORDER BY id")]


@pytest.mark.servers("mysql-8.4", "mariadb")
def test_a_row_over_the_capacity_is_dirty_and_can_still_be_mended_or_deleted(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
    db.sql("INSERT INTO t VALUES (1, REPEAT('x', 992)), (2, REPEAT('x', 993))")
    job.settings["speed.byteCapacity"] = 1000
    limit(job, record=2)
    job.run(code=3)
    db.sql("""INSERT INTO t VALUES (3, REPEAT('x', 5000)); UPDATE t SET v = '' WHERE id = 2;
        DELETE FROM t WHERE id = 3""")
    job.run(code=3)
    assert job.changes() == [("u", {"id": 2}, {"id": 2, "v": ""}), ("d", {"id": 3}, None)]
    assert job.status()["dirty"] == {"read": 2, "transform": 0, "write": 0}
    first, second = listed(job)
    assert (first["kind"], first["op"], first["row"]) == ("too-large", "r", {"id": 2})
    assert second["position"]["file"] == db.binlog_end()["file"] and second["channel"] == 0
    assert list(first) == [
        *("id", "status", "job", "channel", "table", "key", "op", "position", "stage", "kind"),
        *("message", "row", "version", "settingsHash", "time"),
    ]


def test_a_value_that_is_no_text_is_dirty_unless_its_column_is_left_out(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v TEXT, n INT)")
    db.sql("INSERT INTO t VALUES (1, CONCAT('xy', REPEAT('é', 200)), 0), (2, 'sound', 0)")
    db.sql("SET sql_mode = ''; ALTER TABLE t MODIFY v TINYTEXT")  # which cuts a character in two
    limit(job, record=2)
    job.run(code=3)
    db.sql("UPDATE t SET n = 1")
    job.run(code=3)
    assert [(r["stage"], r["kind"], r["row"]) for r in listed(job)] == [
        ("read", "invalid", {"id": 1, "n": n}) for n in (0, 1)
    ]
    job.settings["routes"] = json.dumps([{"tables": ["*.t"], "excludeColumns": ["v"]}])
    job.command("dirty", "replay")
    job.run()
    *_, replayed, repair, _, _ = job.events()  # the edited route has both rows copied again
    assert (replayed["after"], repair["op"]) == ({"id": 1, "n": 1}, "t")


def test_a_filtered_row_is_not_dirty(db, job, target):
    create(db)
    insert(db, range(5), [2])
    target.sql(f"CREATE TABLE t (id INT PRIMARY KEY, {STRICT['value']})")
    job.run("--set", 'routes=[{"tables": ["*.t"], "where": "id <> 2"}]')
    assert counts(job) == {"read": 5, "written": 4, "filtered": 1}


def test_a_character_that_a_files_encoding_lacks_costs_only_its_row(db, job):
    create(db)
    db.sql("INSERT INTO t VALUES (1, 'é'), (2, '水'), (3, 'a'), (4, '水'), (5, 'b')")
    job.settings |= {"sink.format": "csv", "sink.encoding": "latin1"}
    limit(job, record=1)
    job.fails(4)
    assert job.output.read_text("latin1").split() == ["_op,id,v", "r,1,é", "r,3,a"]
    assert [(r["stage"], r["kind"], r["row"]["v"]) for r in listed(job)] == [
        ("write", "encoding", "水")
    ]


@pytest.mark.smoke
@pytest.mark.threads
@pytest.mark.parametrize("cause", STRICT)
@pytest.mark.parametrize("in_tail", [False, True])
def test_a_target_holds_just_what_came_before_a_breach_and_all_after_a_replay(
    db, job, target, cause, in_tail
):
    bad = range(50, 3000, 200)
    create(db)
    target.sql(f"CREATE TABLE t (id INT PRIMARY KEY, {STRICT[cause]})")
    job.settings["sink.batchSize"] = 700
    limit(job, record=10)
    if in_tail:
        job.run()
    for first in range(0, 3000, 100):
        insert(db, range(first, first + 100), bad)
    for _ in range(2):
        assert '{"id":2050}' in job.fails(4)
        assert held(target) == [n for n in range(2050) if n not in bad]
        assert counts(job) == {"read": 2050, "written": 2040, "dirty": 10}
    assert {(r["stage"], r["kind"]) for r in listed(job)} == {("write", cause)}
    mends = {"rejected": "DROP CONSTRAINT c"}
    widen = "ALTER v TYPE VARCHAR(9)" if target.is_postgresql else "MODIFY v VARCHAR(9)"
    target.sql(f"ALTER TABLE t {mends.get(cause, widen)}")
    job.run(code=3)
    assert target.verify(code=1) == [("missing", {"id": n}) for n in bad[:10]]
    job.command("dirty", "replay")
    job.run()
    assert counts(job) == {"read": 3000, "written": 3000}
    target.assert_equal()


@pytest.mark.threads
@pytest.mark.targets("mysql-8.4", "mariadb", "postgresql")
def test_rejections_on_several_channels_are_exact_across_kills(db, job, target):
    bad = sorted(random.Random(7).sample(range(20000), 400))
    create(db)
    insert(db, range(20000), set(bad))
    db.sql("ANALYZE TABLE t")
    target.sql(f"CREATE TABLE t (id INT PRIMARY KEY, {STRICT['rejected']})")
    job.settings |= {"sink.batchSize": 500, "snapshot.chunkRows": 1000}
    limit(job, record=399)
    for _ in range(3):
        running = job.start(*SNAPSHOT, "--set", "speed.record=6000")
        job.await_rows(running, 500)
        running.kill()
    job.fails(4, *SNAPSHOT)
    assert counts(job)["dirty"] == 399 and counts(job)["written"] == len(held(target))
    job.run(*SNAPSHOT, "--set", "errorLimit.record=400", code=3)
    assert ids(job) == bad and counts(job) == {"read": 20000, "written": 19600, "dirty": 400}
    assert held(target) == sorted(set(range(20000)) - set(bad))


@pytest.mark.parametrize("record", [0, 5])
def test_a_rejected_update_leaves_the_one_before_it(db, job, target, record):
    create(db)
    target.sql(f"CREATE TABLE t (id INT PRIMARY KEY, {STRICT['rejected']})")
    job.run()
    db.sql("""INSERT INTO t VALUES (1, 'a'), (2, 'a'); UPDATE t SET v = 'b';
        UPDATE t SET v = 'spoilt' WHERE id = 1; UPDATE t SET v = 'c' WHERE id = 2""")
    job.run("--set", f"errorLimit.record={record}", code=3 if record else 4)
    assert target.sql("SELECT v FROM t ORDER BY id") == [("b",), ("c" if record else "b",)]


@pytest.mark.targets("mysql-8.4")
def test_a_row_that_the_server_takes_with_a_note_is_taken_back(db, job, target):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
    db.sql("INSERT INTO t VALUES (1, 'a'), (2, CONCAT(REPEAT('é', 127), '  ')), (3, 'c')")
    target.sql("CREATE TABLE t (id INT PRIMARY KEY, v TINYTEXT)")
    job.run("--set", "errorLimit.record=1", code=3)
    assert held(target) == [1, 3] and ids(job, "--kind", "rejected") == [2]
    values = ["'b'", "'c'", "'d'", "CONCAT(REPEAT('é', 127), '  ')"]
    updates = [f"UPDATE t SET v = {v} WHERE id = {n};" for n in (1, 3) for v in values]
    db.sql(f"BEGIN; {''.join(updates)} COMMIT")
    job.run("--set", "errorLimit.record=3", code=3)
    assert target.sql("SELECT v FROM t") == [("d",), ("d",)] and ids(job) == [1, 2, 3]


def test_duplicates_are_grouped_by_their_cause(db, job, target):
    create(db)
    db.sql("INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'b'), (4, 'b'), (5, 'spoilt'), (6, 'c')")
    target.sql("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(3) UNIQUE)")
    limit(job, record=3)
    job.run(code=3)
    assert held(target) == [1, 3, 6] and ids(job, "--kind", "duplicate") == [2, 4]
    assert [(c["count"], c["kind"]) for c in listed(job, "--by-cause")] == [
        (2, "duplicate"),
        (1, "value"),
    ]
    assert len(job.command("dirty", "list").stdout.splitlines()) == 3


def test_a_missing_table_or_a_lost_connection_is_never_dirty(db, job, target):
    create(db)
    limit(job, record=100)
    running = job.start()
    insert(db, [1])
    running.until(lambda: "t" in target.tables() and held(target))
    target.end_sessions()
    insert(db, [2])
    running.until(lambda: held(target) == [1, 2])
    target.sql("DROP TABLE t")
    insert(db, [3])
    running.until(lambda: "t" in target.tables() and held(target) == [1, 2, 3])
    running.stop()
    assert listed(job) == []


@pytest.mark.targets("mysql-8.4", "mariadb")
def test_a_deadlock_is_never_dirty(db, job, target):
    create(db)
    insert(db, [1, 2])
    limit(job, record=100)
    job.run()
    # The server gives up the transaction that has done less.
    target.sql(f"""CREATE TABLE ballast (n INT); BEGIN;
        INSERT INTO ballast SELECT n FROM {db.numbers(1000)}; UPDATE t SET v = 'x' WHERE id = 2""")
    db.sql("UPDATE t SET v = 'new' ORDER BY id")
    running = job.start("--until-caught-up")
    waiting = """SELECT 1 FROM information_schema.INNODB_TRX JOIN information_schema.PROCESSLIST
        ON ID = trx_mysql_thread_id WHERE trx_state = 'LOCK WAIT' AND DB = DATABASE()"""
    running.until(lambda: target.sql(waiting))
    target.sql("UPDATE t SET v = 'x' WHERE id = 1; ROLLBACK")
    running.finish()
    assert "LATEST DETECTED DEADLOCK" in target.sql("SHOW ENGINE INNODB STATUS")[0][2]
    assert counts(job) == {"read": 4, "written": 4}
    target.assert_equal("t")


@pytest.mark.targets("postgresql")
def test_postgresqls_error_for_a_deadlock_is_never_dirty(db, job, target):
    """A trigger raises it, since there the clock picks the victim of a real one."""
    create(db)
    insert(db, [1, 2])
    limit(job, record=100)
    target.sql("""CREATE TABLE t (id INT PRIMARY KEY, v TEXT);
        CREATE FUNCTION jam() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN RAISE deadlock_detected; END';
        CREATE TRIGGER jam BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION jam()""")
    running = job.start("--until-caught-up", "--set", "retry.maxAttempts=100")
    running.logs("40P01")
    target.sql("DROP TRIGGER jam ON t")
    running.finish()
    assert counts(job) == {"read": 2, "written": 2}
    target.assert_equal()


@pytest.mark.targets("mariadb")
@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_a_table_without_transactions_gets_each_sound_row_once(db, job, target, key):
    create(db, key=key)
    insert(db, range(50), [10, 30])
    target.sql(f"CREATE TABLE t (id INT {key}, {STRICT['rejected']}) ENGINE = MyISAM")
    limit(job, record=2)
    job.run(code=3)
    assert held(target) == [n for n in range(50) if n not in (10, 30)]


def test_a_failed_percentage_publishes_nothing(db, job, target):
    create(db)
    insert(db, range(10), [1])
    target.sql(f"CREATE TABLE t (id INT PRIMARY KEY, {STRICT['value']})")
    job.settings["sink.publish"] = "atomic"
    job.fails(4, *SNAPSHOT, "--set", "errorLimit.percentage=0.09")
    assert held(target) == []
    job.run(*SNAPSHOT, "--set", "errorLimit.percentage=0.1", code=3)
    assert len(held(target)) == 9


@pytest.mark.parametrize(
    "setting", ["sink.properties.message.max.bytes", "sink.topics.config.max.message.bytes"]
)
def test_a_message_too_large_for_kafka_goes_to_the_dead_letter_topic(db, job, broker, setting):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
    choose = random.Random(1)
    for n in range(60):
        db.sql(
            "INSERT INTO t VALUES (%s, %s)",
            [n, choose.randbytes(4000 if n in (9, 40) else 300).hex()],
        )
    job.settings[setting] = 5000
    limit(job, record=1, topic=broker.prefix + "dead")
    assert "too large" in job.fails(4)
    job.run("--set", "errorLimit.record=2", code=3)
    assert [e["after"]["id"] for e in broker.events("t")] == [
        n for n in range(60) if n not in (9, 40)
    ]
    letters = broker.events("dead")
    assert letters == [record | {"row": None} for record in listed(job)] and len(letters) == 2
