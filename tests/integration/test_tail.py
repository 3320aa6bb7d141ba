"""What the binlog reader makes of each kind of event."""

import re
import time

import pytest
from harness.oracle import assert_replays_to_source
from harness.proxy import Proxy
from harness.servers import ALL


@pytest.mark.smoke
@pytest.mark.servers(*ALL)
def test_each_operation_has_its_event(db, followed):
    db.sql("INSERT INTO t VALUES (2, 'b'), (3, NULL); UPDATE t SET v = 'c' WHERE id = 2")
    db.sql("UPDATE t SET id = 4 WHERE id = 3; DELETE FROM t WHERE id = 1; TRUNCATE t")
    followed.run()
    assert followed.changes() == [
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


@pytest.mark.servers("mysql-8.4")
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
@pytest.mark.servers(*ALL)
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


def test_a_tail_job_starts_now_or_where_it_is_told(private_job):
    job = private_job()
    db = job.db
    db.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    start = db.position()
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


def test_new_tables_are_picked_up_and_dropped_ones_emptied(db, followed):
    db.sql("CREATE TABLE fresh (n INT); INSERT INTO fresh VALUES (1)")
    db.sql("CREATE TABLE copied AS SELECT * FROM t; DROP TABLE t")
    assert "no lock taken" in followed.run().log
    assert followed.ops() == "rcct"
    assert_replays_to_source(followed.events(), db)
    db.sql(f"DROP DATABASE {db.name}")
    followed.run()
    assert followed.ops() == "rccttt"


def test_truncates_can_be_skipped_or_stop_the_job(db, followed):
    db.sql("INSERT INTO t VALUES (2, 'b'); TRUNCATE t; INSERT INTO t VALUES (3, 'c')")
    for _ in range(2):
        assert "sink.onTruncate" in followed.fails(1, "--set", "sink.onTruncate=fail")
        assert followed.ops() == "rc"
    followed.run("--set", "sink.onTruncate=skip")
    assert followed.ops() == "rcc"
    records = followed.status()["records"]
    assert (records["read"], records["written"], records["filtered"]) == (4, 3, 1)


def test_two_readers_with_one_server_id_are_told(db, followed):
    followed.settings["source.serverId"] = 4242
    first = followed.start()
    db.sql("UPDATE t SET v = 'b'")
    followed.await_caught_up(first)
    followed.start("--state", "other", "--sink", "-")
    first.finish(1)
    assert "another reader has taken the server id 4242" in first.log
