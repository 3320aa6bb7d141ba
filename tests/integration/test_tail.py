"""What the binlog reader makes of each kind of event."""

import re
import time

import pytest
from harness.oracle import assert_replays_to_source
from harness.proxy import Proxy


@pytest.fixture
def followed(db, job):
    """A job that has copied t's one row, and saved its position."""
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(100)); INSERT INTO t VALUES (1, 'a')")
    job.run()
    return job


def changes(job):
    return [(event["op"], event["before"], event["after"]) for event in job.events()[1:]]


@pytest.mark.smoke
def test_each_operation_has_its_event(db, followed):
    db.sql("INSERT INTO t VALUES (2, 'b'), (3, NULL); UPDATE t SET v = 'c' WHERE id = 2")
    db.sql("UPDATE t SET id = 4 WHERE id = 3; DELETE FROM t WHERE id = 1; TRUNCATE t")
    followed.run()
    assert changes(followed) == [
        ("c", None, {"id": 2, "v": "b"}),
        ("c", None, {"id": 3, "v": None}),
        ("u", {"id": 2, "v": "b"}, {"id": 2, "v": "c"}),
        ("d", {"id": 3, "v": None}, None),
        ("c", None, {"id": 4, "v": None}),
        ("d", {"id": 1, "v": "a"}, None),
        ("t", None, None),
    ]


def test_the_envelope_says_where_and_when(db, followed):
    boundary, start_ms = db.binlog_end(), time.time() // 1 * 1000
    db.sql("INSERT INTO t VALUES (2, 'b'), (3, 'c')")
    followed.run()
    logged = db.sql(f"SHOW BINLOG EVENTS IN '{boundary['file']}' FROM {boundary['pos']}")
    rows_at = next(row[1] for row in logged if row[2].startswith("Write_rows"))
    gtid = re.search(r"\d+-\d+-\d+", logged[0][5])[0] if db.mariadb else None
    copied, *inserted = followed.events()

    assert {key: copied["source"][key] for key in boundary} == boundary
    for row, event in enumerate(inserted):
        assert list(event) == ["before", "after", "source", "op", "ts_ms"]
        assert start_ms <= event["source"]["ts_ms"] <= event["ts_ms"] <= time.time() * 1000
        expected = {"name": "tailrace", "ts_ms": event["source"]["ts_ms"], "db": db.name}
        expected |= {"table": "t", "server_id": 1, "gtid": gtid, "file": boundary["file"]}
        assert list(event["source"].items()) == [*expected.items(), ("pos", rows_at), ("row", row)]


@pytest.mark.mysql_only
def test_gtids_are_given_where_the_server_has_them(private_job):
    job = private_job("--gtid-mode=ON", "--enforce-gtid-consistency=ON")
    job.db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    job.run()
    job.db.sql("INSERT INTO t VALUES (1)")
    job.run()
    assert job.events()[0]["source"]["gtid"] == job.db.value("SELECT @@server_uuid") + ":3"


def test_the_key_is_the_first_unique_one_without_nulls(db, job):
    db.sql(
        "CREATE TABLE t (a INT, b INT NOT NULL, c INT NOT NULL, UNIQUE (a), UNIQUE z (c),"
        " UNIQUE (b)); INSERT INTO t VALUES (1, 1, 1)"
    )
    job.run()
    db.sql("UPDATE t SET a = 2; UPDATE t SET b = 2; UPDATE t SET c = 2")
    job.run()
    assert job.ops() == "ruudc"


@pytest.mark.smoke
def test_rotations_and_checksum_changes_are_followed(db, followed, set_global):
    running = followed.start()
    for checksum in ("NONE", "CRC32", "NONE"):
        set_global("binlog_checksum", checksum)
        db.sql("UPDATE t SET v = CONCAT(v, 'x'); FLUSH BINARY LOGS; FLUSH BINARY LOGS")
        followed.await_caught_up(running)
    running.stop()
    db.sql("DELETE FROM t")
    followed.run()
    assert followed.ops() == "ruuud"


def test_a_damaged_event_stops_the_job_before_it(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
    job.settings["source.tls.mode"] = "disabled"
    with Proxy(db.server) as proxy:
        job.source = proxy.url
        job.run()
        db.sql("INSERT INTO t VALUES (1, 'fine'); INSERT INTO t VALUES (2, CONCAT('vic', 'tim'))")
        proxy.alter = lambda data: data.replace(b"victim", b"victiM")
        assert re.search(r"at binlog\.\d+:\d+: an event fails its checksum", job.fails(1))
        assert job.ops() == "c"
        proxy.alter = lambda data: data
        job.run()
    assert_replays_to_source(job.events(), db)


def test_a_tail_job_starts_now_or_where_it_is_told(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    start = "{file}:{pos}".format(**db.binlog_end())
    db.sql("INSERT INTO t VALUES (2)")
    job.sink = "-"

    def ids(*options):
        done = job.run("--mode", "tail", *options)
        return [int(found) for found in re.findall(rb'"id":(\d+)', done.stdout)], done.log

    assert ids("--state", "now")[0] == []
    assert ids("--state", "named", "--from", start)[0] == [2]
    assert ids("--state", "oldest", "--from", "earliest")[0] == [1, 2]
    db.sql("INSERT INTO t VALUES (3)")
    found, log = ids("--state", "now", "--from", "earliest")
    assert found == [3] and "wins over --from" in log


def test_a_start_that_is_no_boundary_is_refused(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    end = db.binlog_end()
    db.sql("INSERT INTO t VALUES (1)")
    logged = db.sql(f"SHOW BINLOG EVENTS IN '{end['file']}' FROM {end['pos']}")
    rows_at = next(row[1] for row in logged if row[2].startswith("Write_rows"))
    for start in (
        f"{end['file']}:{rows_at}",
        f"{end['file']}:{end['pos'] + 3}",
        "nothing.000001:4",
    ):
        assert "--from" in job.fails(2, "--mode", "tail", "--from", start)
    assert not (job.home / "tailrace.state").exists()


def test_rows_from_before_an_alter_are_not_mislabelled_by_a_new_job(db, job):
    db.sql("CREATE TABLE t (a INT, b INT)")
    start = "{file}:{pos}".format(**db.binlog_end())
    db.sql("INSERT INTO t VALUES (1, 2); ALTER TABLE t MODIFY b INT FIRST")
    assert "are not known" in job.fails(1, "--mode", "tail", "--from", start)
    assert job.events() == []


def test_rows_keep_the_names_they_were_written_under(db, followed):
    db.sql("INSERT INTO t VALUES (2, 'b'); ALTER TABLE t ADD n INT FIRST")
    db.sql("INSERT INTO t VALUES (9, 3, 'c')")
    followed.run()
    assert [after for _, _, after in changes(followed)] == [
        {"id": 2, "v": "b"},
        {"n": 9, "id": 3, "v": "c"},
    ]


def test_new_tables_are_picked_up_and_dropped_ones_emptied(db, followed):
    db.sql("CREATE TABLE fresh (n INT); INSERT INTO fresh VALUES (1)")
    db.sql("CREATE TABLE copied AS SELECT * FROM t; DROP TABLE t")
    assert "no lock taken" in followed.run().log
    assert followed.ops() == "rcct"
    assert_replays_to_source(followed.events(), db)
    db.sql(f"DROP DATABASE {db.name}")
    followed.run()
    assert followed.ops() == "rccttt"


def test_a_change_without_logged_rows_marks_the_table_stale(db, followed):
    db.sql("CREATE TABLE _next LIKE t; INSERT INTO _next VALUES (5, 'e')")
    db.sql("RENAME TABLE t TO _old, _next TO t")
    assert "t is stale" in followed.run().log
    assert followed.status()["stale"] == [f"{db.name}.t"]
    db.sql("TRUNCATE t")
    followed.run()
    assert followed.status()["stale"] == []


def test_truncates_can_be_skipped_or_stop_the_job(db, followed):
    db.sql("INSERT INTO t VALUES (2, 'b'); TRUNCATE t; INSERT INTO t VALUES (3, 'c')")
    for _ in range(2):
        assert "sink.onTruncate" in followed.fails(1, "--set", "sink.onTruncate=fail")
        assert followed.ops() == "rc"
    followed.run("--set", "sink.onTruncate=skip")
    assert followed.ops() == "rcc"
    records = followed.status()["records"]
    assert (records["read"], records["written"], records["filtered"]) == (4, 3, 1)


@pytest.mark.parametrize("rows", [1, 30000])
def test_rows_that_were_logged_and_then_undone_are_not_delivered(db, followed, rows):
    fill = f"INSERT INTO t SELECT n + 10, REPEAT('x', 100) FROM {db.numbers(rows)}"
    db.sql("CREATE TABLE _trace (n INT) ENGINE = MyISAM")
    db.sql(f"BEGIN; {fill}; CREATE TEMPORARY TABLE aside (n INT); ROLLBACK")
    db.sql(
        f"BEGIN; INSERT INTO t VALUES (2, 'kept'); SAVEPOINT `a b`; {fill};"
        "INSERT INTO _trace VALUES (1); ROLLBACK TO `A B`; INSERT INTO t VALUES (3, 'kept'); COMMIT"
    )
    followed.run()
    assert followed.ops() == "rcc"
    assert_replays_to_source(followed.events(), db)


def test_a_partial_image_leaves_columns_out(db, followed):
    db.sql("SET binlog_row_image = MINIMAL; UPDATE t SET v = 'b'; DELETE FROM t")
    followed.run()
    assert changes(followed) == [("u", {"id": 1}, {"v": "b"}), ("d", {"id": 1}, None)]


def test_statement_logged_changes_stop_the_job_only_for_captured_tables(db, followed):
    db.sql("CREATE TABLE _other (n INT); SET binlog_format = STATEMENT")
    db.sql("INSERT INTO _other SELECT id FROM t")
    followed.run()
    db.sql("UPDATE t SET v = 'private'")
    message = followed.fails(1)
    assert "t was logged as a statement" in message and "private" not in message


def test_a_prepared_xa_transaction_is_not_delivered_as_if_committed(db, followed):
    db.sql("CREATE TABLE _other (n INT)")
    xa = "XA START 'x'; INSERT INTO {}; XA END 'x'; XA {}"
    db.sql(xa.format("_other VALUES (1)", "PREPARE 'x'; XA COMMIT 'x'"))
    db.sql(xa.format("t VALUES (2, 'b')", "COMMIT 'x' ONE PHASE"))
    db.sql(xa.format("t VALUES (3, 'c')", "PREPARE 'x'; XA ROLLBACK 'x'"))
    assert "XA transaction" in followed.fails(1)
    assert_replays_to_source(followed.events(), db)


def test_a_compressed_binlog_stops_the_job(db, followed, set_global):
    setting = "log_bin_compress" if db.mariadb else "binlog_transaction_compression"
    set_global(setting, 1)
    if db.mariadb:
        set_global("log_bin_compress_min_len", 10)
    with db.connect() as connection:
        connection.query(f"INSERT INTO t SELECT n + 1, REPEAT('x', 100) FROM {db.numbers(50)}")
    assert f"turn {setting} off" in followed.fails(1)
    assert followed.ops() == "r"


def test_an_unlogged_alter_stops_the_job(db, followed):
    db.sql("SET sql_log_bin = 0; ALTER TABLE t ADD w INT")
    db.sql("SET sql_log_bin = 1; UPDATE t SET w = 1")
    assert "3 columns in the binlog and 2 in its definition" in followed.fails(1)


def test_two_readers_with_one_server_id_are_told(db, followed):
    followed.settings["source.serverId"] = 4242
    first = followed.start()
    db.sql("UPDATE t SET v = 'b'")
    followed.await_caught_up(first)
    followed.start("--state", "other", "--sink", "-")
    first.finish(1)
    assert "another reader has taken the server id 4242" in first.log
