"""CSV, a file for each table, rotation and compression; all exactly once."""

import csv
import gzip
import io
import json
import sqlite3
import subprocess
from contextlib import closing
from datetime import date, timedelta

import pytest
from harness.job import parse_events
from harness.oracle import assert_no_repeats, assert_replays_to_source, select
from harness.traffic import Traffic, create_table

pytestmark = pytest.mark.servers("mysql-8.4")
SNAPSHOT = ("--mode", "snapshot")


def write_to(job, path, **settings):
    job.sink = f"file:{job.home / 'out' / path}"
    (job.home / "out").mkdir(exist_ok=True)
    job.settings |= {f"sink.{key}": value for key, value in settings.items()}
    return job.home / "out"


def content(path):
    if path.suffix == ".zst":
        return subprocess.check_output(["zstd", "-dc", path])
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def records(path, encoding="utf-8", **dialect):
    return list(csv.reader(io.StringIO(content(path).decode(encoding), newline=""), **dialect))


def test_csv_is_rfc_4180_with_the_values_of_events(db, job):
    db.sql("""CREATE TABLE t (id INT PRIMARY KEY, `a,"b` TEXT, at DATETIME(1), raw BLOB,
        d DECIMAL(4, 2));
        INSERT INTO t VALUES (1, 'x,"y"\\r\\nz', '2024-01-02 03:04:05', x'00ff', -1.5),
        (2, '', NULL, '', NULL), (3, NULL, NULL, NULL, 0)""")
    out = write_to(job, "t.csv", format="csv")
    job.run(*SNAPSHOT)
    assert (out / "t.csv").read_bytes() == (
        b'id,"a,""b",at,raw,d\r\n1,"x,""y""\r\nz",2024-01-02T03:04:05.0,AP8=,-1.50\r\n'
        b'2,"",,"",\r\n3,,,,0.00\r\n'
    )
    assert (
        job.run(*SNAPSHOT, "--sink", "-", "--state", "piped").stdout == (out / "t.csv").read_bytes()
    )


def test_csv_options(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, s TEXT)")
    db.sql(
        "INSERT INTO t VALUES (-1, '=1+1'), (2, NULL), (3, '\\\\N'), (4, '水\\t'), (5, '@a'), (6, "
        "'a=')"
    )
    options = {"delimiter": "\\t", "header": "false", "nullFormat": "\\N", "encoding": "GBK"}
    out = write_to(job, "t.tsv", format="csv", escapeFormulas="true", **options)
    job.run(*SNAPSHOT)
    expected = '-1\t"\'=1+1"\r\n2\t\\N\r\n3\t"\\N"\r\n4\t"水\t"\r\n5\t"\'@a"\r\n6\ta=\r\n'
    assert (out / "t.tsv").read_bytes() == expected.encode("gbk")
    db.sql("INSERT INTO t VALUES (7, '🌵')")
    assert '{"id":7}' in job.fails(4, *SNAPSHOT)
    assert "UTF-16LE" in job.fails(2, *SNAPSHOT, "--set", "sink.encoding=UTF-16")


def test_csv_of_changes_has_an_operation_and_a_new_file_for_new_columns(db, job):
    db.sql(
        "CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE k (v INT); CREATE TABLE e (v INT)"
    )
    db.sql("INSERT INTO t VALUES (1, 1); INSERT INTO k VALUES (1)")
    out = write_to(job, "{table}.csv", format="csv")
    job.run()
    db.sql("""UPDATE t SET v = 2; UPDATE k SET v = 2; DELETE FROM t; TRUNCATE k;
        ALTER TABLE t ADD w INT; INSERT INTO t VALUES (3, 3, 3)""")
    job.run()
    assert {path.name: path.read_bytes().decode().split() for path in out.iterdir()} == {
        "t.csv": ["_op,id,v", "r,1,1", "u,1,2", "d,1,2"],
        "t_000001.csv": ["_op,id,v,w", "c,3,3,3"],
        "k.csv": ["_op,v", "r,1", "d,1", "c,2", "t,"],
        "e.csv": ["_op,v"],
    }


def test_a_csv_file_holds_one_table(db, job):
    create_table(db, "a", 1)
    create_table(db, "b", 1)
    out = write_to(job, "all.csv", format="csv")
    assert "{table}" in job.fails(2) and not list(out.iterdir())


@pytest.mark.parametrize("table", ["t", "keyless"])
def test_a_killed_csv_snapshot_has_each_row_once(db, job, table):
    create_table(db, table, 3000)
    out = write_to(job, "t.csv.gz", format="csv")
    for _ in range(2):
        running = job.start(*SNAPSHOT, "--set", "speed.record=1500")
        job.await_rows(running, 100)
        running.kill()
    job.run(*SNAPSHOT)
    header, *rows = records(out / "t.csv.gz")
    assert header == ["id", "v", "pad"]
    assert sorted(int(row[0]) for row in rows) == sorted(row["id"] for row in select(db, table))


def test_rows_that_a_stream_cannot_take_back_are_not_repeated(db, job):
    create_table(db, "keyless", 3000)
    job.sink, job.settings["sink.format"] = "-", "csv"
    running = job.start(*SNAPSHOT, "--set", "speed.record=1500")
    job.await_rows(running, 100)
    running.kill()
    assert "would repeat" in job.fails(1, *SNAPSHOT)


@pytest.mark.threads
@pytest.mark.parametrize("ending, rotation", [("", 20000), (".gz", 20000), (".zst", 0)])
def test_files_for_each_table_are_exact_across_kills(db, job, ending, rotation):
    tables = ["a", "by_text", "keyless"]
    for table in tables:
        create_table(db, table, 1000)
    out = write_to(
        job, f"{{db}}/{{table}}.jsonl{ending}", **{"rotate.bytes": rotation} if rotation else {}
    )
    shown = {}
    with Traffic(db, tables, 1000, pause_s=0.01) as traffic:
        for _ in range(4):
            running = job.start("--set", "speed.record=3000")
            running.logs("binlog.")
            written = job.status()["records"]["written"]
            running.until(lambda n=written: job.status()["records"]["written"] > n + 100)
            traffic.await_commits(20)
            running.kill()
            shown |= {path: path.read_bytes() for path in out.glob("*/[!.]*") if rotation}
    job.run()
    paths = sorted((out / db.name).iterdir())
    events = [event for path in paths for event in parse_events(content(path))]
    assert_replays_to_source(events, db)
    assert_no_repeats(events)
    assert job.status()["records"]["written"] == len(events)
    assert all(path.read_bytes() == data for path, data in shown.items())
    if rotation:
        assert shown and max(len(content(path)) for path in paths) < rotation + 1000
    else:
        assert [path.name for path in paths] == [f"{table}.jsonl{ending}" for table in tables]


def test_a_file_is_rotated_by_age_and_may_then_be_taken_away(db, job):
    create_table(db, "t", 2)
    out = write_to(job, "t.csv", format="csv", **{"rotate.seconds": 1})
    running = job.start()
    running.until((out / "t_000001.csv").exists)
    assert len(records(out / "t_000001.csv")) == 3
    (out / "t_000001.csv").unlink()
    running.kill()
    db.sql("DELETE FROM t LIMIT 1")
    job.run()
    assert [[row[0] for row in records(path)] for path in out.iterdir()] == [["_op", "d"]]


def move_to_long_ago(job):
    """Has the state say that its day is the tenth of 1970."""
    with closing(sqlite3.connect(job.home / "tailrace.state" / "state.db")) as state, state:
        state.execute("UPDATE records SET value = json_replace(value, '$.day', '9')")


def test_a_date_in_the_path_begins_a_folder_for_each_day(db, job):
    create_table(db, "t", 2)
    out = write_to(job, "{table}/date={date}/part.jsonl")
    running = job.start()
    job.await_caught_up(running)
    running.kill()
    move_to_long_ago(job)
    db.sql("DELETE FROM t LIMIT 1")
    job.run()
    old, new = sorted(path for path in out.rglob("*") if path.is_file())
    assert old == out / "t/date=1970-01-10/part_000001.jsonl" and new.name == "part_000002.jsonl"
    assert abs(date.fromisoformat(new.parent.name[5:]) - date.today()) <= timedelta(1)
    assert [[e["op"] for e in parse_events(p.read_bytes())] for p in (old, new)] == [
        ["r", "r"],
        ["d"],
    ]
    new.unlink()
    assert f"{old} already has content" in job.fails(2, "--state", "another")

    write_to(job, "dumps/{date}/t.csv", format="csv")
    job.run(*SNAPSHOT, "--state", "dumps")
    assert [len(records(path)) for path in out.glob("dumps/2*/t.csv")] == [2]


def test_a_finished_snapshot_rewrites_its_own_files_and_no_others(db, job):
    create_table(db, "t", 500)
    out = write_to(job, "{table}.jsonl", **{"rotate.bytes": 30000})
    job.run(*SNAPSHOT)
    assert len(list(out.iterdir())) > 3
    assert "already has content" in job.fails(2, *SNAPSHOT, "--state", "other")
    db.sql("DELETE FROM t LIMIT 499")
    job.run(*SNAPSHOT)
    assert [len(parse_events(path.read_bytes())) for path in out.iterdir()] == [1]


def test_a_tables_name_cannot_leave_the_directory(db, job):
    db.sql("CREATE TABLE `../x` (id INT); INSERT INTO `../x` VALUES (1)")
    out = write_to(job, "{table}")
    job.run()
    assert [path.name for path in out.iterdir()] == ["%2E%2E%2Fx"]


def test_more_tables_than_open_files(db, job):
    for number in range(80):
        db.sql(f"CREATE TABLE t{number} (id INT); INSERT INTO t{number} VALUES ({number})")
    out = write_to(job, "{table}.json.gz")
    job.run()
    db.sql("".join(f"INSERT INTO t{number} VALUES (0);" for number in range(80)))
    job.run()
    for number in range(80):
        lines = content(out / f"t{number}.json.gz").splitlines()
        assert [json.loads(line)["after"]["id"] for line in lines] == [number, 0]


def test_a_file_cannot_go_on_in_another_form(followed):
    assert "was begun as json" in followed.fails(2, "--format", "csv")


@pytest.mark.parametrize("step", ["TRUNCATE t", "DROP TABLE t"])
def test_a_truncate_that_begins_a_part_after_a_restart_is_written(db, job, step):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    out = write_to(job, "{table}.csv", format="csv", **{"rotate.seconds": 60})
    job.run()
    job.run()
    db.sql(step)
    job.run()
    assert records(out / "t_000002.csv") == [["_op", "id"], ["t", ""]]


def test_a_new_snapshot_leaves_files_that_it_does_not_write(db, job):
    create_table(db, "t", 2)
    create_table(db, "u", 2)
    out = write_to(job, "{table}.csv", format="csv")
    job.run(*SNAPSHOT)
    (out / "u_000001.csv").write_text("another's")
    job.tables = f"{db.name}.u"
    job.run(*SNAPSHOT)
    assert len(records(out / "t.csv")) == len(records(out / "u.csv")) == 3
    assert (out / "u_000001.csv").exists()


@pytest.mark.parametrize("mode, parts", [("append", [7, 8]), ("truncate", [1])])
def test_parts_are_found_after_the_first_have_been_moved_away(db, job, mode, parts):
    create_table(db, "t", 2)
    out = write_to(job, "t.jsonl", **{"rotate.seconds": 60})
    (out / "t_000007.jsonl").write_text("old\n")
    assert "t_000007.jsonl already has content" in job.fails(2)
    job.run("--set", f"sink.writeMode={mode}")
    assert sorted(path.name for path in out.iterdir()) == [f"t_{n:06}.jsonl" for n in parts]


def test_rows_are_appended_only_under_their_own_header(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (7, 1)")
    path = write_to(job, "t.csv", format="csv", writeMode="append") / "t.csv"
    path.write_text("id\n1\n")
    assert "another header" in job.fails(2, *SNAPSHOT)
    job.command("reset", "--yes")
    path.write_text("id,v\n1,1\n")
    job.run(*SNAPSHOT)
    assert records(path) == [["id", "v"], ["1", "1"], ["7", "1"]]
