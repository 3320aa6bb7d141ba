"""What MariaDB 11.8 does differently, and what servers that cannot be had here are said to do."""

import contextlib
import json
import re

import pytest
from harness.check import Report
from harness.oracle import assert_replays_to_source
from harness.proxy import Proxy
from harness.servers import MARIADB

pytestmark = pytest.mark.servers("mariadb-11.8")
EVENT_TYPE_AT, PARTIAL_ROWS = 4, 172


@pytest.mark.servers(*MARIADB)
def test_ddl_that_names_a_character_set_keeps_its_clients(db, followed):
    """Such DDL has a status variable before the character sets."""
    db.client(
        "SET NAMES gbk, binlog_alter_two_phase = ON;"
        "ALTER TABLE t ADD 水 ENUM('茶') CHARSET utf8mb4, ALGORITHM = COPY;"
        "UPDATE t SET 水 = '茶'".encode("gbk")
    )
    followed.run("--set", "sink.schemaChanges=true")
    assert followed.ops() == "rsu" and "ADD 水 ENUM('茶')" in followed.events()[1]["ddl"]
    assert_replays_to_source(followed.events(), db)


def test_a_status_variable_that_hides_the_character_sets_stops_the_job(db, forge, followed):
    before_charsets = b"\x06\x03std\x83"
    db.sql("ALTER TABLE t ADD w TEXT CHARSET utf8mb4; UPDATE t SET w = 'x'")
    forge(before_charsets, b"\x06\x03std\x99")
    message = followed.fails(1)
    assert "hidden by status variable 153" in message and followed.ops() == "r"
    followed.go_past(message)
    assert followed.ops() == "rutr" and followed.events()[1]["after"]["w"] == "x"
    db.sql("ALTER TABLE t ADD 水 TEXT CHARSET utf8mb4")
    forge(before_charsets, b"\x06\x03std\x99")
    assert "character set is hidden by status variable 153" in followed.fails(1)


@pytest.mark.servers()
@pytest.mark.targets()
@pytest.mark.parametrize(
    "kind, into, setting",
    [
        ("mariadb-11.8", "mariadb-11.8", "sql_notes = 1"),
        ("mariadb-11.8", "mariadb-11.8", "character_set_collations = 'utf8mb4=utf8mb4_bin'"),
        ("mysql-8.4", "mysql-8.4", "default_collation_for_utf8mb4 = utf8mb4_general_ci"),
    ],
)
def test_a_column_gets_its_sessions_default_collation(db, job, target, setting):
    db.sql("CREATE TABLE copied (k VARCHAR(9) PRIMARY KEY)")
    job.run()
    db.sql(f"""SET {setting};
        CREATE TABLE of_column (k VARCHAR(9) CHARSET utf8mb4 PRIMARY KEY) CHARSET latin1;
        CREATE TABLE of_table (k VARCHAR(9) PRIMARY KEY) CHARSET utf8mb4;
        ALTER DATABASE CHARACTER SET utf8mb4;
        CREATE TABLE of_database (k VARCHAR(9) PRIMARY KEY)""")
    for table in ("of_column", "of_table", "of_database"):
        db.sql(f"INSERT INTO {table} VALUES ('a')")
    job.run()
    query = (
        "SELECT TABLE_NAME, COLLATION_NAME FROM information_schema.COLUMNS"
        " WHERE TABLE_SCHEMA = DATABASE() AND COLUMN_NAME = 'k'"
        " AND TABLE_NAME NOT LIKE '%tailrace%'"
    )
    assert dict(target.sql(query)) == dict(db.sql(query))


def test_a_char_key_under_mysqls_name_for_no_pad_loses_no_row(db, job):
    db.sql("CREATE TABLE t (k CHAR(5) COLLATE utf8mb4_0900_bin PRIMARY KEY)")
    db.sql("INSERT INTO t VALUES ('a'), ('a\t'), ('b'), ('b\t'), ('c')")
    job.run("--set", "snapshot.chunkRows=2")
    assert_replays_to_source(job.events(), db)


def test_full_nodup_gives_whole_rows(db, followed, set_global):
    set_global("binlog_row_image", "FULL_NODUP")
    assert "binlog_row_image is FULL_NODUP" in Report(followed).passes
    db.client(b"UPDATE t SET v = NULL; UPDATE t SET id = 2; UPDATE t SET v = 'b'")
    followed.run()
    assert followed.changes()[0] == ("u", {"id": 1, "v": "a"}, {"id": 1, "v": None})
    assert_replays_to_source(followed.events(), db)


@pytest.mark.targets("postgresql")
def test_a_generated_column_that_an_update_lacks_is_not_left_out_of_date(db, job, target):
    db.sql("""CREATE TABLE t (id INT PRIMARY KEY, n INT, twice INT AS (2 * n) STORED);
        INSERT INTO t (id, n) VALUES (1, 1)""")
    [warning] = [each for each in Report(job).warnings if "generated" in each]
    assert "twice" in warning and "excludeColumns" in warning
    job.run()
    db.sql("UPDATE t SET n = 5")
    log = job.run(code=4).log
    assert "generated column twice" in log and "excludeColumns" in log
    assert target.sql("SELECT n, twice FROM t") == [(1, 2)]

    target.sql(
        "ALTER TABLE t DROP twice; ALTER TABLE t ADD twice INT GENERATED ALWAYS AS (2 * n) STORED"
    )
    job.settings["routes"] = json.dumps([{"tables": [job.tables], "excludeColumns": ["twice"]}])
    assert not [each for each in Report(job).warnings if "generated" in each]
    job.run()
    assert target.sql("SELECT n, twice FROM t") == [(5, 10)]


@pytest.mark.targets("mariadb-11.8")
def test_vectors_reach_a_target_with_or_without_the_type(db, job, target):
    create = "CREATE TABLE dumped (id INT PRIMARY KEY, v VECTOR(2) NOT NULL, VECTOR KEY (v))"
    target.sql(create)
    db.sql(f"{create}; CREATE TABLE made LIKE dumped")
    for script in (
        "INSERT INTO {} VALUES (1, x'0000803f00000040')",
        "UPDATE {} SET v = x'0000000000004040'",
    ):
        db.sql(f"{script.format('dumped')}; {script.format('made')}")
        job.run()
        target.assert_equal()


def test_a_longer_vector_is_padded_and_so_copied_again(db, job):
    db.sql("CREATE TABLE t (v VECTOR(1)); INSERT INTO t VALUES (x'0000803f')")
    job.run()
    db.sql("ALTER TABLE t MODIFY v VECTOR(2)")
    job.run()
    assert job.ops() == "rtr"


def test_full_metadata_does_not_pass_a_vector_off_as_bytes(db, job, set_global):
    set_global("binlog_row_metadata", "FULL")
    db.sql("CREATE TABLE t (v VECTOR(1))")
    start = db.position()
    db.sql("INSERT INTO t VALUES (x'0000803f'); ALTER TABLE t ADD n INT")
    assert "are not known" in job.fails(1, "--mode", "tail", "--from", start)


@pytest.mark.smoke
def test_each_rows_event_has_its_own_place(db, followed):
    start = db.binlog_end()
    db.sql("BEGIN; INSERT INTO t VALUES (2, 'b'); UPDATE t SET v = 'c' WHERE id = 1; COMMIT")
    followed.run()
    places = [pos for pos, kind in db.logged_since(start) if kind.endswith("_rows_v1")]
    assert [event["source"]["pos"] for event in followed.events()[1:]] == places
    annotation = f"{start['file']}:{db.place_of(start, 'Annotate')}"
    elsewhere = ("--mode", "tail", "--from", annotation, "--state", "other", "--sink", "-")
    assert "in the middle of a transaction" in followed.run(*elsewhere, code=2).log


def test_a_partial_rows_event_is_refused_by_name(db, forge, followed):
    start = db.binlog_end()
    db.sql("INSERT INTO t VALUES (2, 'split')")
    forge(db.place_of(start, "Write_rows") + EVENT_TYPE_AT, bytes([PARTIAL_ROWS]))
    assert re.search("Partial_rows.*binlog_row_event_fragment_threshold", followed.fails(1))


def pretend(job, pattern, name, value):
    """Makes the server seem to have a variable, by changing the query for those that match."""
    asked = f"SHOW GLOBAL VARIABLES WHERE Variable_name REGEXP '^({pattern})$'".encode()
    answered = f"SELECT '{name}', '{value}'".ljust(len(asked)).encode()
    proxy = Proxy(job.db.server)
    proxy.alter_request = lambda data: data.replace(asked, answered)
    job.source, job.settings["source.tls.mode"] = proxy.url, "disabled"
    return proxy


def test_a_binlog_in_innodb_is_refused_by_name(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    with pretend(job, "binlog_storage_engine", "binlog_storage_engine", "innodb"):
        assert "Take binlog_storage_engine out" in job.fails(2)
        assert any("binlog in InnoDB" in each for each in Report(job, code=2).failures)


@pytest.mark.servers("mysql-8.4")
@pytest.mark.parametrize("is_rds", [True, False])
def test_only_alibabas_rds_may_log_a_hidden_key(db, job, is_rds):
    db.sql("CREATE TABLE t (v INT); INSERT INTO t VALUES (1)")
    with pretend(job, "rds_.*", "rds_release_date", "1") if is_rds else contextlib.nullcontext():
        job.run()
        db.sql("""SET sql_log_bin = 0; ALTER TABLE t ADD `__#alibaba_rds_row_id#__` BIGINT
            AUTO_INCREMENT PRIMARY KEY; SET sql_log_bin = 1; UPDATE t SET v = 2""")
        if is_rds:
            job.run()
            assert job.changes() == [("u", {"v": 1}, {"v": 2})]
        else:
            assert "2 columns in the binlog and 1 in its definition" in job.fails(1)
