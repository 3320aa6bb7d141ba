"""The snapshot and the binlog give the same bytes, and both give what SELECT gives."""

import json
import random

import pytest
from harness.columns import insert, random_column, random_document
from harness.oracle import assert_replays_to_source, check_both_ways, images
from harness.paths import SEED, seeds
from harness.servers import ALL, MYSQL

pytestmark = pytest.mark.servers(*ALL)


@pytest.mark.smoke
def test_each_type_has_its_documented_form(db, job, set_global):
    set_global("time_zone", "+05:45")
    set_global("sql_mode", "PAD_CHAR_TO_FULL_LENGTH,ANSI_QUOTES,NO_BACKSLASH_ESCAPES")
    forms = [
        ("BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"),
        ("MEDIUMINT", "-8388608", "-8388608"),
        ("INT(6) ZEROFILL", "42", "42"),
        ("BOOL", "-7", "-7"),
        ("YEAR", "'0000'", "0"),
        ("BIT(17)", "0x010203", "66051"),
        ("DECIMAL(8,2) ZEROFILL", "12.5", '"12.50"'),
        ("DECIMAL(2,2)", "-0.05", '"-0.05"'),
        ("FLOAT", "1234567.875", "1234567.9"),
        ("DOUBLE", "0.1e0 + 0.2e0", "0.30000000000000004"),
        ("DATE", "'2019-00-00'", '"2019-00-00"'),
        ("TIME(2)", "'-838:59:58.5'", '"-838:59:58.50"'),
        ("DATETIME(3)", "'2024-03-01 12:00:05.12'", '"2024-03-01T12:00:05.120"'),
        ("TIMESTAMP(3) NULL", "'2024-03-01 14:00:05.12'", '"2024-03-01T12:00:05.120Z"'),
        ("TIMESTAMP NULL", "0", '"0000-00-00T00:00:00Z"'),
        ("CHAR(5)", "'a \"  '", '"a \\""'),
        ("VARCHAR(9) CHARSET latin1", "_latin1 x'80E98120'", '"€é\u0081 "'),
        ("TEXT", "'水🌵\\n'", '"水🌵\\n"'),
        ("ENUM('a''b', '🌵', 'c\\\\')", "2", '"🌵"'),
        ("SET('é', '𠮷', 'z?')", "7", '"é,𠮷,z?"'),
        ("BINARY(4)", "x'FF'", '"/wAAAA=="'),
        ("BLOB", "''", '""'),
        ("JSON", "'{\"a\": [1, null]}'", '"{\\"a\\": [1, null]}"'),
        ("POINT", "POINT(0, 0)", '{"srid":0,"wkb":"AQEAAAAAAAAAAAAAAAAAAAAAAAAA"}'),
        ("INT", "NULL", "null"),
    ]
    db.sql("SET time_zone = '+02:00'")
    check_both_ways(
        db,
        job,
        "(" + ", ".join(f"c{i} {form[0]}" for i, form in enumerate(forms)) + ")",
        lambda table: db.sql(f"INSERT INTO {table} VALUES ({', '.join(f[1] for f in forms)})"),
    )
    expected = "{" + ",".join(f'"c{i}":{form[2]}' for i, form in enumerate(forms)) + "}"
    assert images(job, "r")[0].decode() == expected


@pytest.mark.parametrize("seed", seeds(4))
def test_random_tables(db, job, seed):
    chance = random.Random(seed)
    columns = [random_column(chance, db) for _ in range(30)]
    rows = [[make() if chance.random() < 0.9 else None for _, make in columns] for _ in range(40)]

    def fill(table):
        for row in rows:
            insert(db, table, row)

    definitions = ", ".join(f"c{i} {column[0]}" for i, column in enumerate(columns))
    check_both_ways(db, job, f"({definitions})", fill)


@pytest.mark.servers(*MYSQL)
def test_binary_json_prints_as_the_server_does(db, job):
    chance = random.Random(SEED)
    documents = [random_document(chance) for _ in range(400)]
    documents += [[70000, "x" * 70000, {"k": -70000}], -0.0, json.loads("[" * 99 + "]" * 99)]
    opaque = (
        "JSON_ARRAY(-7.50, CAST(3 AS DECIMAL(30,9)), DATE'2031-02-03', TIME'-30:04:05.06',"
        " TIMESTAMP'1960-07-08 09:10:11.000012', b'101', CAST(REPEAT('z', 114) AS BINARY), x'')"
    )

    def fill(table):
        for document in documents:
            db.sql(f"INSERT INTO {table} VALUES (%s)", [json.dumps(document)])
        db.sql(f"INSERT INTO {table} VALUES ({opaque}), (NULL)")

    check_both_ways(db, job, "(j JSON)", fill)


@pytest.mark.smoke
def test_a_row_larger_than_a_packet(db, job, set_global):
    set_global("max_allowed_packet", 1 << 27)

    def fill(table):
        with db.connect() as connection:
            connection.query(f"INSERT INTO {table} VALUES (REPEAT('ab\"', 6000000), 7)")

    check_both_ways(db, job, "(body LONGTEXT, n INT)", fill)


def test_odd_names_stay_data(db, job):
    table = "`a.b ``c'\"; --`"
    db.sql(f'CREATE TABLE {table} (`x``y` INT PRIMARY KEY, `it\'s "q"\\` INT, `größe %s` INT)')
    db.sql("CREATE TABLE Twin (a INT); CREATE TABLE twin (b CHAR(1))")
    db.sql(f"INSERT INTO {table} VALUES (1, 2, 3), (2, 3, 4), (3, 4, 5); ANALYZE TABLE {table}")
    job.run("--set", "snapshot.chunkRows=1")
    db.sql(
        f"DELETE FROM {table} LIMIT 1; INSERT INTO Twin VALUES (1); INSERT INTO twin VALUES ('t')"
    )
    job.run()
    assert_replays_to_source(job.events(), db)


def test_zero_dates_can_become_null(db, job):
    db.sql("SET sql_mode = ''; CREATE TABLE t (a DATE, b DATETIME, c DATE, d TIME)")
    db.sql("INSERT INTO t VALUES ('2019-06-00', 0, '2019-06-01', 0)")
    job.run("--set", "sink.zeroDates=null")
    assert job.events()[0]["after"] == {"a": None, "b": None, "c": "2019-06-01", "d": "00:00:00"}


@pytest.mark.servers("mariadb")
@pytest.mark.parametrize("seed", seeds(1))
def test_old_temporal_formats(db, job, set_global, seed):
    set_global("mysql56_temporal_format", 0)
    chance, columns = random.Random(seed), {}
    while len(columns) < 3 * 7:
        name, make = random_column(chance, db)
        if name.startswith(("TIME", "DATETIME")):
            columns[name] = make
    rows = [[make() for make in columns.values()] for _ in range(40)] + [[0] * len(columns)]
    definitions = ", ".join(f"c{i} {name}" for i, name in enumerate(columns))
    check_both_ways(db, job, f"({definitions})", lambda t: [insert(db, t, row) for row in rows])
    assert "mariadb-5.3" in db.sql("SHOW CREATE TABLE logged")[0][1]


@pytest.mark.servers("mariadb")
def test_a_year_of_two_digits(db, job):
    years = "(0), ('00'), (69), (70), (1901), (2155)"
    check_both_ways(db, job, "(y YEAR(2))", lambda t: db.sql(f"INSERT INTO {t} VALUES {years}"))


@pytest.mark.servers("mariadb")
@pytest.mark.parametrize("key", ["UUID", "INET4", "INET6"])
def test_a_key_of_mariadbs_own_types_loses_no_row(db, job, key):
    value = f"UNHEX(LEFT(MD5(n), {8 if key == 'INET4' else 32}))"
    db.sql(f"CREATE TABLE t (k {key} PRIMARY KEY)")
    db.sql(f"INSERT IGNORE INTO t SELECT {value} FROM {db.numbers(900)}; ANALYZE TABLE t")
    job.run("--set", "snapshot.chunkRows=50")
    assert len(job.events()) > 500
    assert_replays_to_source(job.events(), db)


@pytest.mark.servers("mariadb")
@pytest.mark.parametrize("invisible", ["", "INVISIBLE"])
def test_only_the_current_rows_of_a_versioned_table_are_delivered(db, job, invisible):
    db.sql(
        f"CREATE TABLE t (id INT PRIMARY KEY, s TIMESTAMP(6) AS ROW START {invisible}, v INT,"
        f" e TIMESTAMP(6) AS ROW END {invisible}, PERIOD FOR SYSTEM_TIME (s, e))"
        " WITH SYSTEM VERSIONING; INSERT INTO t (id, v) VALUES (1, 1), (2, 2); UPDATE t SET v = 3"
    )
    job.run()
    db.sql("UPDATE t SET v = 4; DELETE FROM t WHERE id = 1; REPLACE INTO t (id, v) VALUES (2, 5)")
    db.sql("DELETE HISTORY FROM t; UPDATE t SET id = 7")
    job.run()
    assert_replays_to_source(job.events(), db)


@pytest.mark.servers("mysql-8.4")
def test_half_a_character_stops_the_job(db, job):
    db.sql("CREATE TABLE t (v TEXT); INSERT INTO t VALUES (REPEAT('🌵', 64))")
    db.sql("SET sql_mode = ''; ALTER TABLE t MODIFY v TINYTEXT")
    assert "column v holds what is not a valid tinytext" in job.fails(4, "--state", "copying")
    start = db.position()
    db.sql("DELETE FROM t")
    assert "not a valid tinytext" in job.fails(4, "--mode", "tail", "--from", start)
    assert job.events() == []


@pytest.mark.servers("mysql-5.7")
def test_four_byte_labels_are_read_from_rows_where_nothing_else_is_allowed(db, job):
    db.sql("CREATE TABLE t (e ENUM('🌵a', '𠮷b')); INSERT INTO t VALUES (1)")
    job.source = db.user(*db.documented_grants())
    job.run()
    db.sql("INSERT INTO t VALUES (1), (2)")
    job.run()
    assert [event["after"]["e"] for event in job.events()] == ["🌵a", "🌵a", "𠮷b"]
