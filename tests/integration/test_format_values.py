"""No format changes a value by default. Only an imported connector keeps Debezium's defaults."""

import json
import subprocess
from datetime import date
from pathlib import Path

import pytest
from harness import dirty, released
from harness.connect import JAVA, NO_SCHEMAS, class_path, connector
from harness.imports import convert
from harness.job import parse_events, tailrace
from harness.paths import PROGRAM

pytestmark = pytest.mark.servers("mysql-8.4")
READER = Path(__file__).parent / "harness" / "ReadWithConnect.java"
BARE = {"sink.format": "debezium", "sink.debezium.valueSchemas": "false"}
LARGE = 2**63


def days(year, month, day):
    return (date(year, month, day) - date(1970, 1, 1)).days


def read_with_connect(job):
    command = [*JAVA, "-cp", class_path("debezium"), READER]
    read = subprocess.run(
        command, input=job.output.read_bytes(), stdout=subprocess.PIPE, check=True
    )
    return read.stdout.decode().splitlines()


def test_kafka_connect_reads_the_update_that_mends_a_row(db, job):
    job.settings |= {"sink.format": "debezium", "mode": "tail"}
    db.sql(f"""SET sql_mode = ''; CREATE TABLE t (big BIGINT UNSIGNED NOT NULL, d DATE NOT NULL);
        INSERT INTO t VALUES ({LARGE}, '0000-00-00')""")
    job.run()
    db.sql("UPDATE t SET big = 1, d = '1970-01-03'")
    job.run()
    assert read_with_connect(job) == ["1|2"]


def test_kafka_connect_reads_null_and_early_years_as_the_source_has_them(db, job):
    job.settings["sink.format"] = "debezium"
    db.sql("""CREATE TABLE t (id INT PRIMARY KEY, n INT DEFAULT 7, v VARCHAR(9) DEFAULT 'new',
        d DATE DEFAULT '2020-01-01', dt DATETIME, big BIGINT UNSIGNED DEFAULT 5)""")
    rows = f"""INSERT INTO t VALUES ({{0}}1, NULL, NULL, NULL, NULL, NULL),
        ({{0}}2, 7, 'new', '0001-01-01', '0099-12-31', {LARGE - 1})"""
    db.sql(rows.format(1))
    job.run()
    db.sql(rows.format(2))
    job.run()
    early = f"7|new|{days(1, 1, 1)}|{days(99, 12, 31) * 86_400_000}|{LARGE - 1}"
    assert read_with_connect(job) == [
        row for n in (1, 2) for row in (f"{n}1" + "|null" * 5, f"{n}2|{early}")
    ]


@pytest.mark.parametrize(
    ("column", "value", "remedy", "written"),
    [
        ("BIGINT UNSIGNED", LARGE, "unsignedBigints=precise", "AIAAAAAAAAAA"),
        ("DATE", "0000-00-00", "adjustDates=true", None),
        ("DATETIME NOT NULL", "2023-02-31", "adjustDates=true", 0),
        ("TIMESTAMP NULL", "0000-00-00", "adjustDates=true", None),
    ],
)
def test_a_value_that_its_type_cannot_hold_is_dirty(db, job, column, value, remedy, written):
    job.settings |= BARE
    db.sql(f"""SET sql_mode = 'ALLOW_INVALID_DATES';
        CREATE TABLE t (id INT PRIMARY KEY, v {column}); INSERT INTO t VALUES (1, '{value}')""")
    error = job.fails(4)
    assert "the column v" in error and f"sink.debezium.{remedy.split('=')[0]}" in error
    job.run("--set", f"sink.debezium.{remedy}")
    assert [e["after"] for e in job.events() if e["after"]] == [{"id": 1, "v": written}]


def test_a_zero_date_is_kept_by_a_cast_to_text(db, job):
    job.settings |= BARE
    dirty.transform(job, {"column": "v", "cast": "text"})
    db.sql("SET sql_mode = ''; CREATE TABLE t (v DATE); INSERT INTO t VALUES ('2020-00-00')")
    job.run()
    assert job.events()[0]["after"] == {"v": "2020-00-00"}


def test_an_old_row_never_shows_a_negative_number(db, job):
    job.settings |= BARE
    dirty.limit(job, record=9)
    db.sql("CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, v BIGINT UNSIGNED)")
    job.run()
    db.sql(f"""INSERT INTO t VALUES (1, {LARGE}), ({LARGE}, 2); UPDATE t SET v = 3 WHERE id = 1;
        UPDATE t SET id = 4 WHERE v = 2""")
    job.run(code=3)
    assert job.changes() == [
        ("u", {"id": 1, "v": None}, {"id": 1, "v": 3}),
        ("c", None, {"id": 4, "v": 2}),
    ]
    records = [(record["op"], record["key"]["id"]) for record in dirty.listed(job)]
    assert records == [("c", 1), ("c", LARGE), ("d", LARGE)]


def test_a_connector_and_its_conversion_keep_the_defaults_of_debezium(db, job):
    db.sql(f"""SET sql_mode = ''; CREATE TABLE t (n INT DEFAULT 7, early DATE, zero DATE NOT NULL,
        big BIGINT UNSIGNED); INSERT INTO t VALUES (NULL, '0069-01-01', '0000-00-00', {LARGE})""")
    converted = convert(job.home, connector(db, "c", **NO_SCHEMAS))[0]
    keys = {"nullsAsDefaults": True, "adjustYears": True, "adjustDates": True}
    assert (keys | {"unsignedBigints": "long"}).items() <= converted["sink"]["debezium"].items()
    (job.home / "own.json").write_text(json.dumps(converted))
    for name in ("job.json", "own.json"):
        done = tailrace("run", name, "--until-caught-up", "--state", f"{name}.state", cwd=job.home)
        expected = {"n": 7, "early": days(2069, 1, 1), "zero": 0, "big": -LARGE}
        assert [event["after"] for event in parse_events(done.stdout)] == [expected]


def test_a_connector_that_writes_nulls_keeps_the_defaults_in_its_schemas(db, job):
    db.sql("CREATE TABLE t (n INT DEFAULT 7); INSERT INTO t VALUES (NULL)")
    convert(job.home, connector(db, "c", **{"value.converter.replace.null.with.default": "false"}))
    (event,) = parse_events(tailrace("run", "job.json", "--until-caught-up", cwd=job.home).stdout)
    assert event["payload"]["after"] == {"n": None}
    assert event["schema"]["fields"][1]["fields"][0]["default"] == 7


@pytest.mark.parametrize("to_kafka", [False, True])
def test_a_released_job_goes_on_under_the_new_defaults(request, db, job, to_kafka):
    broker = request.getfixturevalue("broker") if to_kafka else None
    job.settings["sink.format"] = "debezium"
    db.sql("""CREATE TABLE t (id BIGINT UNSIGNED DEFAULT 5 PRIMARY KEY, n INT DEFAULT 7, v INT);
        INSERT INTO t VALUES (1, NULL, 1)""")
    job.program = released.build(released.RELEASES[1])
    job.run()
    job.program = PROGRAM
    db.sql("UPDATE t SET v = 2")
    job.run()
    db.sql("UPDATE t SET v = 3")
    job.run("--set", "sink.debezium.nullsAsDefaults=true")
    events = broker.events("t") if broker else job.events()
    assert [event["payload"]["after"]["n"] for event in events] == [7, None, 7]
    assert events[0]["schema"] == events[2]["schema"]
    assert not broker or len({message.key() for message in broker.messages("t")}) == 1


def test_maxwell_tells_the_empty_enum_value_from_null(db, job):
    job.settings |= {"sink.format": "maxwell", "sink.bootstrap": "false"}
    db.sql("SET sql_mode = ''; CREATE TABLE t (e ENUM('a')); INSERT INTO t VALUES ('x'), (NULL)")
    job.run()
    assert [event["data"]["e"] for event in job.events()] == ["", None]


@pytest.mark.parametrize("form", ["debezium", "maxwell"])
def test_a_truncate_that_a_format_leaves_out_unasked_makes_its_table_stale(db, job, form):
    for table in ("emptied", "dropped", "chosen"):
        db.sql(f"CREATE TABLE {table} (id INT PRIMARY KEY); INSERT INTO {table} VALUES (1)")
    db.sql("CREATE TABLE empty_anyway (id INT PRIMARY KEY)")
    job.settings["sink.format"] = form
    job.run()
    db.sql("TRUNCATE emptied; DROP TABLE dropped; TRUNCATE empty_anyway")
    job.run(code=6)
    db.sql("TRUNCATE chosen")
    job.run("--set", "sink.onTruncate=skip", code=6)
    assert job.stale() == ["dropped", "emptied"]
    job.command("resnapshot", "--tables", "*.emptied,*.dropped,*.chosen")
    job.run(code=6)  # whose copy removes nothing from the sink either
    assert job.stale() == ["dropped", "emptied"]
    job.command("resnapshot", "--tables", "*.emptied,*.dropped")
    job.run("--set", "sink.onTruncate=emit")
    assert job.stale() == [] and job.status()["operations"]["t"] == 2


def test_a_copy_after_a_purge_that_cannot_remove_rows_leaves_its_tables_stale(db, job):
    for table in ("kept", "dropped"):
        db.sql(f"CREATE TABLE {table} (id INT PRIMARY KEY); INSERT INTO {table} VALUES (1), (2)")
    job.settings |= BARE | {"source.onPurged": "resnapshot"}
    job.run()
    db.sql("DELETE FROM kept WHERE id = 1; DROP TABLE dropped")
    db.purge()
    job.run(code=6)
    assert job.stale() == ["dropped", "kept"]
    db.sql("CREATE TABLE dropped (id INT PRIMARY KEY); INSERT INTO dropped VALUES (3)")
    job.run(code=6)
    assert job.events()[-1]["after"] == {"id": 3}


@pytest.mark.parametrize(("skipped", "policy"), [("t", "skip"), ("d", "emit")])
def test_a_connector_that_names_its_skipped_operations_has_chosen(db, job, skipped, policy):
    converted = convert(job.home, connector(db, "c", **{"skipped.operations": skipped}))[0]
    assert converted["sink"]["onTruncate"] == policy
