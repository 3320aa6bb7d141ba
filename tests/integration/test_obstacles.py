"""What a job cannot follow stops it, with the reason and a way on."""

import re

import pytest
from harness.oracle import assert_replays_to_source
from harness.servers import ALL

EVENT_TYPE_AT, EVENT_FLAGS_AT, IGNORABLE, INCIDENT = 4, 17, 0x80, 26


@pytest.mark.servers(*ALL)
def test_statement_logged_changes_stop_the_job_only_for_captured_tables(db, followed):
    db.sql("CREATE TABLE _other (n INT); SET binlog_format = STATEMENT")
    db.sql("INSERT INTO _other SELECT id FROM t")
    followed.run()
    db.sql("UPDATE t SET v = 'private'; SET binlog_format = ROW; INSERT INTO t VALUES (2, 'b')")
    message = followed.fails(1)
    assert "t was logged as a statement" in message and "private" not in message
    assert "private" not in followed.go_past(message).log
    assert followed.ops() == "rctrr"
    assert_replays_to_source(followed.events(), db)


@pytest.mark.parametrize(
    "definition, statement",
    [
        ("VIEW w AS SELECT * FROM t", "DELETE FROM w WHERE id = 1"),
        ("FUNCTION f () RETURNS INT DETERMINISTIC BEGIN DELETE FROM t; RETURN 1; END", "DO f()"),
        ("TABLE _x (n INT)", "CREATE TABLE made SELECT * FROM t"),
        ("TABLE _x SELECT 1 AS n", "UPDATE _x JOIN t AS alias SET v = n"),
    ],
)
def test_roundabout_statement_logged_changes_stop_the_job(db, followed, definition, statement):
    db.sql(f"CREATE {definition}")
    db.sql(f"SET binlog_format = STATEMENT; {statement}")
    message = followed.fails(1)
    assert "logged as a statement" in message
    log = followed.go_past(message).log
    assert f".{'made' if 'made' in statement else 't'} is repaired" in log
    assert_replays_to_source(followed.events(), db)


@pytest.mark.servers(*ALL)
def test_an_unlogged_alter_stops_the_job(db, followed):
    db.sql("SET sql_log_bin = 0; ALTER TABLE t ADD w INT")
    db.sql("SET sql_log_bin = 1; UPDATE t SET w = 1")
    message = followed.fails(1)
    assert "3 columns in the binlog and 2 in its definition" in message
    followed.go_past(message)
    assert followed.ops() == "rutr"
    assert [followed.events()[i]["after"] for i in (1, 3)] == [{"id": 1, "v": "a", "w": 1}] * 2


def test_rows_from_before_an_alter_are_not_mislabelled_by_a_new_job(db, job):
    db.sql("CREATE TABLE t (a INT, b INT)")
    options = ("--mode", "tail", "--from", db.position())
    db.sql("INSERT INTO t VALUES (1, 2); ALTER TABLE t MODIFY b INT FIRST")
    db.sql("INSERT INTO t VALUES (3, 4)")
    message = job.fails(1, *options)
    assert "are not known" in message and job.events() == []
    job.go_past(message, *options, code=6)
    assert job.changes() == [("c", None, {"b": 3, "a": 4})] and job.stale() == ["t"]


def test_unknown_ddl_stops_the_job_only_for_captured_tables(db, forge, followed):
    db.sql("CREATE TABLE _other (n INT); ALTER TABLE _other ADD m INT, FORCE")
    forge(b"FORCE", b"FROBS")
    followed.run()
    db.sql("UPDATE t SET v = 'b'; ALTER TABLE t ADD m INT FIRST, FORCE; UPDATE t SET m = 5")
    forge(b"FORCE", b"FROBS")
    for _ in range(2):
        message = followed.fails(1)
        assert "ALTER TABLE t ADD m INT FIRST, FROBS" in message and followed.ops() == "ru"
    followed.go_past(message)
    assert followed.ops() == "ruutr"
    assert followed.events()[2]["after"] == {"m": 5, "id": 1, "v": "b"}
    followed.run()


@pytest.mark.parametrize(
    "kind_code, reason", [(INCIDENT, "logged an incident"), (99, "an event of type 99")]
)
def test_an_event_that_hides_changes_stops_the_job(db, forge, followed, kind_code, reason):
    start = db.binlog_end()
    db.sql("INSERT INTO t VALUES (2, 'lost'); INSERT INTO t VALUES (3, 'c')")
    place = db.place_of(start, "Write_rows")
    forge(place + EVENT_TYPE_AT, bytes([kind_code]))
    message = followed.fails(1)
    assert reason in message and f"{start['file']}:{place}" in message
    assert followed.fails(1, "--go-past", f"{start['file']}:{place + 1}").endswith(message[-99:])
    followed.go_past(message)
    assert followed.changes() == [("c", None, {"id": 3, "v": "c"}), ("t", None, None)]
    assert_replays_to_source(followed.events(), db)


def test_an_unknown_event_that_may_be_ignored_is(db, forge, followed):
    start = db.binlog_end()
    db.sql("BEGIN; UPDATE t SET v = 'b'; SAVEPOINT s; UPDATE t SET v = 'c'; COMMIT")
    place = [pos for pos, kind in db.logged_since(start) if kind == "Query"][-1]
    forge(place + EVENT_TYPE_AT, bytes([99]))
    forge(place + EVENT_FLAGS_AT, bytes([IGNORABLE]))
    followed.run()
    assert_replays_to_source(followed.events(), db)


def test_a_damaged_row_is_reported_with_its_place(db, forge, followed):
    start = db.binlog_end()
    db.sql("INSERT INTO t VALUES (2, 'b'), (3, CONCAT('vic', 'tim'))")
    place = db.place_of(start, "Write_rows")
    forge(b"\x06\x00victim", b"\x60")
    assert re.search(f"at {start['file']}:{place}: .*damaged", followed.fails(1))
    assert followed.ops() == "r"
