"""What comes before and after a load: session, preSql, postSql, and atomic publishing."""

import json

import pytest
from harness.traffic import create_table

pytestmark = pytest.mark.servers("mysql-8.4")
SNAPSHOT = ("--mode", "snapshot")


def own_tables(target):
    return [name for name in target.tables() if name != "_tailrace_state"]


def journal(job, target):
    target.sql("CREATE TABLE log (what VARCHAR(40), held INT)")
    entry = f"INSERT INTO {target.home}.log SELECT '{{}} @table', COUNT(*) FROM @table"
    once = f"INSERT INTO {target.home}.log VALUES ('once', 0)"
    job.settings["sink.preSql"] = json.dumps([entry.format("pre"), once, "TRUNCATE TABLE @table"])
    job.settings["sink.postSql"] = json.dumps([entry.format("post")])
    return lambda: sorted(target.sql("SELECT * FROM log"))


def test_pre_and_post_sql_run_once_for_each_load_and_not_on_a_resume(db, job, target):
    create_table(db, "a", 3000)
    create_table(db, "b", 2)
    entries = journal(job, target)
    running = job.start(*SNAPSHOT, "--set", "speed.record=2000")
    job.await_rows(running, 100)
    running.kill()
    assert entries() == [("once", 0), ("pre a", 0), ("pre b", 0)]
    job.run(*SNAPSHOT)
    assert entries() == [("once", 0), ("post a", 3000), ("post b", 2), ("pre a", 0), ("pre b", 0)]
    target.sql("DELETE FROM log")
    db.sql("DELETE FROM b")
    job.run(*SNAPSHOT)
    assert entries() == [
        ("once", 0),
        ("post a", 3000),
        ("post b", 0),
        ("pre a", 3000),
        ("pre b", 2),
    ]
    job.run()
    assert len(entries()) == 5
    target.assert_equal()


def test_a_failed_statement_is_taken_up_where_it_failed(db, job, target):
    create_table(db, "t", 3)
    target.sql("CREATE TABLE log (n INT PRIMARY KEY); INSERT INTO log VALUES (2)")
    job.settings["sink.postSql"] = json.dumps(
        [f"INSERT INTO {target.home}.log VALUES ({n})" for n in (1, 2)]
    )
    assert "sink.postSql[1]" in job.fails(1)
    target.sql("DELETE FROM log WHERE n = 2")
    assert "0 copied" in job.run().log
    assert target.sql("SELECT * FROM log ORDER BY n") == [(1,), (2,)]


@pytest.mark.targets("postgresql")
def test_a_statement_that_no_transaction_may_hold_runs_too(db, job, target):
    create_table(db, "t", 3)
    job.run("--set", "sink.postSql=VACUUM ANALYZE @table")
    assert target.value("SELECT reltuples FROM pg_class WHERE oid = 't'::regclass") == 3


def test_session_statements_apply_but_cannot_change_how_values_are_read(db, job, target):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL, s TEXT)")
    db.sql("INSERT INTO t VALUES (1, '2024-01-01 12:00:00', 'é\\\\''')")
    if target.is_postgresql:
        target.sql(
            "CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMPTZ, s TEXT, "
            "tag TEXT DEFAULT current_setting('my.tag'))"
        )
        session = [
            "SET my.tag = 'seen'",
            "SET TimeZone = 'Asia/Tokyo'",
            "SET client_encoding = 'LATIN1'",
        ]
    else:
        target.sql("CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL, s TEXT, tag TEXT)")
        target.sql("CREATE TRIGGER w BEFORE INSERT ON t FOR EACH ROW SET NEW.tag = @tag")
        session = [
            "SET @tag = 'seen', time_zone = '+09:00', sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'",
            "SET NAMES latin1",
        ]
    job.settings["sink.session"] = json.dumps(session)
    job.run()
    assert target.value("SELECT tag FROM t") == "seen"
    target.assert_equal()
    assert "sink.session[0]" in job.fails(2, "--set", "sink.session=SET nonsense")


def test_a_table_without_a_key_is_not_loaded_on_top_of_itself(db, job, target):
    create_table(db, "keyless", 5)
    for _ in range(2):
        job.run(*SNAPSHOT)
    target.assert_equal()
    job.settings |= {"name": f"{db.name}x", "state": "other"}
    assert "would repeat" in job.fails(2, *SNAPSHOT)
    job.run(*SNAPSHOT, "--set", "sink.writeMode=insert")
    assert target.value("SELECT COUNT(*) FROM keyless") == 10


@pytest.mark.parametrize("is_entangled", [False, True])
def test_atomic_leaves_the_target_as_it_was_until_all_has_succeeded(db, job, target, is_entangled):
    create_table(db, "a", 3000)
    db.sql("CREATE TABLE b (id INT PRIMARY KEY, v INT); INSERT INTO b VALUES (1, 13)")
    create_table(db, "fresh", 1)
    target.sql(
        "CREATE TABLE a (id BIGINT PRIMARY KEY, v INT, pad TEXT); "
        "INSERT INTO a VALUES (7, 7, 'old')"
    )
    target.sql(
        "CREATE TABLE b (id INT PRIMARY KEY, v INT CHECK (v <> 13)); INSERT INTO b VALUES (1, 5)"
    )
    if is_entangled:
        target.sql(
            "CREATE TABLE c (b INT, CONSTRAINT f FOREIGN KEY (b) REFERENCES b (id)); "
            "INSERT INTO c VALUES (1)"
        )
    job.settings["sink.publish"] = "atomic"

    def assert_as_it_was():
        assert target.sql("SELECT id FROM a") == [(7,)] and target.sql("SELECT v FROM b") == [(5,)]
        assert "fresh" not in target.tables()

    running = job.start(*SNAPSHOT, "--set", "speed.record=1000", "--set", "speed.channel=1")
    job.await_rows(running, 100)
    running.kill()
    assert_as_it_was()
    assert '{"id":1}, at the stage write' in job.fails(4, *SNAPSHOT)
    assert_as_it_was()
    db.sql("UPDATE b SET v = 1")
    assert "postSql" in job.fails(1, *SNAPSHOT, "--set", "sink.postSql=UPDATE @table SET v = 13")
    assert_as_it_was()
    for _ in range(2):
        job.run(*SNAPSHOT)
        db.sql("DELETE FROM a LIMIT 5")
    job.run(*SNAPSHOT)
    target.assert_equal("a", "b", "fresh")
    assert own_tables(target) == ["a", "b", *["c"] * is_entangled, "fresh"]
    if is_entangled:
        with pytest.raises(Exception, match="(?i)foreign key"):
            target.sql("DELETE FROM b")


@pytest.mark.parametrize("start", ["/* don't keep them */", "-- don't keep them\n"])
def test_an_apostrophe_in_a_comment_opens_no_string(db, job, target, start):
    create_table(db, "t", 2)
    job.run(*SNAPSHOT)
    job.settings["sink.preSql"] = json.dumps([f"{start} DELETE FROM @table"])
    job.settings["sink.postSql"] = json.dumps(["SELECT missing FROM @table"])
    job.fails(1, *SNAPSHOT, "--set", "sink.publish=atomic")
    target.assert_equal("t")


def test_an_interrupted_keyless_load_never_empties_rows_that_were_there(db, job, target):
    create_table(db, "t", 3000)
    db.sql("ALTER TABLE t MODIFY id BIGINT, DROP PRIMARY KEY")
    job.settings["sink.writeMode"] = "insert"
    job.run(*SNAPSHOT)
    running = job.start(*SNAPSHOT, "--set", "speed.record=1000")
    running.until(lambda: target.value("SELECT COUNT(*) FROM t") > 3000)
    running.kill()
    assert "those that were there before" in job.fails(1, *SNAPSHOT)
    assert target.value("SELECT COUNT(*) FROM t") > 3000


@pytest.mark.targets("mysql-8.4", "mariadb")
@pytest.mark.parametrize("mode", ["", "ANSI"])
def test_the_users_sql_mode_changes_no_value(db, job, target, mode):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (0)")
    target.sql("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY)")
    job.run("--set", f"sink.session=SET sql_mode = '{mode}'")
    target.assert_equal()


def test_publishing_never_removes_another_jobs_rows(db, job, target):
    create_table(db, "t", 2)
    for site, code in [("a", 0), ("a", 0), ("b", 2)]:
        routes = [{"tables": ["*.t"], "addColumns": {"site": site}, "key": ["site", "id"]}]
        job.settings |= {"routes": json.dumps(routes), "sink.publish": "atomic"}
        job.run(*SNAPSHOT, code=code)
    assert target.sql("SELECT DISTINCT site FROM t") == [("a",)]


def test_a_table_that_is_referred_to_is_published_with_a_new_column(db, job, target):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    job.settings["sink.publish"] = "atomic"
    job.run(*SNAPSHOT)
    target.sql("CREATE TABLE c (t INT, FOREIGN KEY (t) REFERENCES t (id))")
    db.sql("ALTER TABLE t ADD w VARCHAR(3) DEFAULT 'é'")
    job.run(*SNAPSHOT)
    target.assert_equal("t")
