"""Parquet files: their types, the change log with the manual's SQL, and snapshots; across kills."""

import contextlib
import functools
import json
import random
import sqlite3
import time
from collections import Counter
from decimal import Decimal

import pytest
from harness import dirty
from harness.check import Report
from harness.columns import insert, random_column
from harness.job import stale_in
from harness.parquet import (
    ask_duckdb,
    assert_logs_equal_source,
    assert_rows_equal,
    assert_sequences_rise,
    current_rows,
    files_in,
    folder_of,
    metadata_of,
    read_with_clickhouse,
    read_with_duckdb,
    read_with_pyarrow,
    write_parquet,
)
from harness.paths import SEED, seeds
from harness.servers import Server
from harness.traffic import Traffic, create_table

pytestmark = pytest.mark.servers("mysql-8.4")
SNAPSHOT = ("--mode", "snapshot")

# Each column's type in pyarrow, and two values.
TYPES = {
    "TINYINT": ("int8", "-128", "127"),
    "SMALLINT": ("int16", "-32768", "32767"),
    "MEDIUMINT": ("int32", "-8388608", "8388607"),
    "INT": ("int32", "-2147483648", "2147483647"),
    "BIGINT": ("int64", "-9223372036854775808", "9223372036854775807"),
    "TINYINT UNSIGNED": ("uint8", "1", "255"),
    "SMALLINT UNSIGNED": ("uint16", "1", "65535"),
    "MEDIUMINT UNSIGNED": ("uint32", "1", "16777215"),
    "INT UNSIGNED": ("uint32", "1", "4294967295"),
    "BIGINT UNSIGNED": ("uint64", "1", "18446744073709551615"),
    "YEAR": ("int16", "0", "2155"),
    "BIT(1)": ("bool", "0", "1"),
    "BIT(32)": ("uint32", "1", "4294967295"),
    "BIT(64)": ("uint64", "1", "18446744073709551615"),
    "DECIMAL(9,9)": ("decimal128(9, 9)", "-0.999999999", "0.000000001"),
    "DECIMAL(18,0)": ("decimal128(18, 0)", f"-{'9' * 18}", "9" * 18),
    "DECIMAL(19,2)": ("decimal128(19, 2)", "-0.01", f"{'9' * 17}.99"),
    "DECIMAL(38,10)": ("decimal128(38, 10)", f"-{'9' * 28}.{'9' * 10}", "1"),
    "DECIMAL(65,30)": ("string", f"-{'9' * 35}.{'9' * 30}", "0.5"),
    "FLOAT": ("float", "-3.4e38", "1e-38"),
    "DOUBLE": ("double", "-1.7e308", "0"),
    "DATE": ("date32[day]", "'0001-01-01'", "'9999-12-31'"),
    "DATETIME(6)": ("timestamp[us]", "'1000-01-01 00:00:00.000001'", "'9999-12-31 23:59:59.9'"),
    "TIMESTAMP(3) NULL": ("timestamp[us, tz=UTC]", "'1970-01-02 00:00:01'", "'2038-01-18'"),
    "TIME(6)": ("int64", "'-838:59:59'", "'24:00:00.000001'"),
    "VARCHAR(99)": ("string", "''", "REPEAT('🌵', 99)"),
    "TEXT CHARSET gbk": ("string", "'水'", "'한'"),
    "ENUM('a','é')": ("string", "'a'", "'é'"),
    "SET('a','b')": ("string", "''", "'a,b'"),
    "JSON": ("string", "'[1, 2.0]'", """'{"b": 1.0}'"""),
    "BLOB": ("binary", "x'00'", "REPEAT(x'ff', 99)"),
    "GEOMETRY": ("binary", "POINT(1, 2)", "ST_GeomFromText('POINT(1 2)', 4326)"),
    "VECTOR(3)": ("list<element: float not null>", "x'0000803f'", "x'0000803f000000c0'"),
}


def assert_statistics_hold(path):
    from pyarrow import parquet

    file = parquet.ParquetFile(path)
    for number in range(file.num_row_groups):
        group, metadata = file.read_row_group(number), file.metadata.row_group(number)
        for index, column in enumerate(group.columns):
            if str(column.type).startswith("list"):
                continue
            statistics = metadata.column(index).statistics
            assert statistics.null_count == column.null_count
            values = column.drop_null().to_pylist()
            if not values:
                assert not statistics.has_min_max
            elif isinstance(values[0], str | bytes) and max(map(len, values)) > 16:
                bounds = statistics.has_min_max and (statistics.min, statistics.max)
                assert not bounds or bounds[0] <= min(values) <= max(values) <= bounds[1]
            else:
                assert (statistics.min, statistics.max) == (min(values), max(values))


def fill_at_random(db, chance, table):
    columns = [random_column(chance, db) for _ in range(25)]
    definitions = ", ".join(f"c{n} {kind}" for n, (kind, _) in enumerate(columns))
    db.sql(f"CREATE TABLE {table} (id INT PRIMARY KEY, {definitions}) ROW_FORMAT = DYNAMIC")
    # A column's few values get a dictionary, and its share of NULLs goes from none to all.
    makers = [
        functools.partial(chance.choice, [make(), make()]) if chance.random() < 0.3 else make
        for _, make in columns
    ]
    shares = [chance.choice([0, 0, 0.1, 0.9, 1]) for _ in columns]
    for number in range(40):
        row = (None if chance.random() < s else m() for m, s in zip(makers, shares, strict=True))
        insert(db, table, [number, *row])


@pytest.mark.servers("mysql-9")
@pytest.mark.parametrize("seed", seeds(1))
def test_three_readers_find_every_type_and_random_tables(db, job, tmp_path, seed):
    from pyarrow import parquet

    columns = ", ".join(f"`c.{n}` {kind}" for n, kind in enumerate(TYPES))
    db.sql(f"SET sql_mode = '', innodb_strict_mode = 0; CREATE TABLE typed (id INT, {columns})")
    for row in ([each[1] for each in TYPES.values()], [each[2] for each in TYPES.values()]):
        db.sql(f"INSERT INTO typed VALUES (1, {', '.join(row)})")
    db.sql("INSERT INTO typed (id) VALUES (2)")
    # The text takes several pages, with NULLs among them.
    db.sql(f"""CREATE TABLE paged (id INT PRIMARY KEY, few INT, s TEXT, v VECTOR(200));
        INSERT INTO paged SELECT n, NULLIF(n % 5, 0), IF(n % 7, REPEAT(n, 500), NULL),
        IF(n % 90, NULL, REPEAT(x'0000803f', 200)) FROM {db.numbers(900)}""")
    write_parquet(job)
    job.settings["sink.zeroDates"] = "null"
    job.run()
    chance, tables = random.Random(seed), ["typed", "paged", "r0", "r1", "r2", "r3"]
    for table in tables[2:]:
        fill_at_random(db, chance, table)
    job.run()
    assert_logs_equal_source(job)

    write_parquet(job, "plain/{table}/part.parquet")
    job.run(*SNAPSHOT, "--state", "plain.state")
    with Server("clickhouse", tmp_path / "clickhouse") as clickhouse:
        readers = {"pyarrow": read_with_pyarrow, "DuckDB": read_with_duckdb}
        readers["ClickHouse"] = functools.partial(read_with_clickhouse, clickhouse)
        for table in tables:
            assert_statistics_hold(*files_in(job.home / "plain" / table))
            for name, read in readers.items():
                assert_rows_equal(read(job.home / "plain" / table), db, table, name)
    schema = parquet.read_schema(job.home / "plain/typed/part_000001.parquet")
    assert [str(kind) for kind in schema.types[1:]] == [each[0] for each in TYPES.values()]


def field_ids(path):
    listed = ask_duckdb(f"SELECT name, field_id FROM parquet_schema('{path}')")
    return {row["name"]: row["field_id"] for row in listed[1:]}


# For each table of (id, v, s): a statement, and whether the table has to be copied again.
MIGRATIONS = {
    "truncated": ("TRUNCATE {}; INSERT INTO {} VALUES (7, 7, 'x')", False),
    "emptied": ("TRUNCATE {}", False),
    "rekeyed_row": ("UPDATE {} SET id = id + 10; UPDATE {} SET s = 'A' WHERE id = 11", False),
    "added": ("ALTER TABLE {} ADD n INT FIRST; UPDATE {} SET n = 1 WHERE id = 1", False),
    "lengthened": ("ALTER TABLE {} MODIFY s VARCHAR(99)", False),
    "dropped": ("ALTER TABLE {} DROP v; UPDATE {} SET s = 'b' WHERE id = 1", False),
    "filled": ("ALTER TABLE {} ADD n INT NOT NULL DEFAULT 5", True),
    "renamed": ("ALTER TABLE {} RENAME COLUMN v TO w, DROP s; ALTER TABLE {} ADD v INT", True),
    "widened": ("ALTER TABLE {} MODIFY v DECIMAL(30, 0)", True),
    "retyped": ("ALTER TABLE {} MODIFY v BIGINT; UPDATE {} SET v = 9007199254740993", True),
    "rekeyed": (
        "UPDATE {} SET v = v + 10; ALTER TABLE {} DROP PRIMARY KEY, ADD PRIMARY KEY (v)",
        True,
    ),
    "keyless": ("INSERT INTO {} SELECT * FROM {}; UPDATE {} SET v = NULL LIMIT 1", False),
    "keyless_dropped": ("ALTER TABLE {} DROP v; DELETE FROM {} LIMIT 1", True),
    "gone": ("DROP TABLE {}", False),
}


@pytest.mark.memory
def test_the_manuals_sql_gives_the_source_after_any_change(db, job):
    for table in [*MIGRATIONS, "shard_a", "shard_b"]:
        key, kind = "PRIMARY KEY" * ("keyless" not in table), "INT"
        kind = "DOUBLE" if table == "retyped" else kind
        db.sql(f"CREATE TABLE {table} (id INT {key}, v {kind}, s VARCHAR(9))")
        db.sql(f"INSERT INTO {table} VALUES (1, 1, 'a'), (2, 2, NULL)")
    route = {"tables": ["*.shard_*"], "to": f"{db.name}.merged", "addColumns": {"shard": "{table}"}}
    job.settings["routes"] = json.dumps([route])
    write_parquet(job)
    job.run()
    for table, (statement, _) in MIGRATIONS.items():
        db.sql(statement.replace("{}", table))
    db.sql("TRUNCATE shard_a; ALTER TABLE shard_b ADD n INT")
    for n in range(3, 8):
        db.sql(f"INSERT INTO shard_b VALUES ({n}, 0, '', 1); INSERT INTO shard_a (id) VALUE ({n})")
    log = job.run().log
    assert stale_in(log) == {table for table, (_, copies) in MIGRATIONS.items() if copies}
    assert_logs_equal_source(job, only=[table for table in MIGRATIONS if table != "gone"])
    assert current_rows(folder_of(job, "gone")) == []
    assert list(current_rows(folder_of(job, "renamed"))[0]) == ["id", "w", "v"]

    merged = current_rows(folder_of(job, "merged"), is_merged=True)
    for shard in ("shard_a", "shard_b"):
        assert_rows_equal([row for row in merged if row["shard"] == shard], db, shard)
    assert len(files_in(folder_of(job, "merged"))) <= 3

    own = {"__op": 4, "__deleted": 5, "__seq": 6}
    first, *_, last = map(field_ids, files_in(folder_of(job, "renamed")))
    assert first == {"id": 1, "v": 2, "s": 3} | own and last == {"id": 1, "w": 2, "v": 7} | own
    assert not list(job.home.glob("lake/*/*/.*"))


def test_values_that_parquet_cannot_hold_are_dirty(db, job):
    db.sql("""SET sql_mode = 'ALLOW_INVALID_DATES';
        CREATE TABLE t (id INT PRIMARY KEY, n INT, s TEXT CHARSET ucs2, d DATE);
        INSERT INTO t VALUES (1, NULL, 'a', '2024-02-29'), (2, NULL, 'b', '0000-00-00'),
        (3, 3, NULL, '2023-02-29'), (4, 4, x'D800', NULL), (5, 5, '한', NULL);
        CREATE TABLE days (d DATE PRIMARY KEY)""")
    write_parquet(job)
    zero, impossible = Report(job, code=2).failures
    assert "has zero dates (in d)" in zero and "has impossible dates (in d)" in impossible
    assert "column d has a zero date" in job.fails(4)
    dirty.limit(job, record=9)
    job.run(code=3)
    assert dirty.ids(job) == [2, 3, 4]
    db.sql("UPDATE t SET d = '2023-02-30' WHERE id = 1; DELETE FROM t WHERE id = 1")
    db.sql("UPDATE t SET d = NULL, s = 'mended' WHERE id IN (2, 3, 4)")
    job.run(code=3)
    assert_logs_equal_source(job)

    db.sql("INSERT INTO days VALUES ('0000-00-00'), ('2020-00-00'), ('2021-00-00')")
    job.settings["sink.zeroDates"] = "null"
    assert any("days has partly zero dates in its key" in each for each in Report(job).warnings)
    job.run(code=3)
    assert current_rows(folder_of(job, "days")) == [{"d": None}]


@pytest.mark.threads
def test_row_groups_are_large_whatever_comes_between_their_rows(db, job):
    """The rows of four tables take turns, so they exceed the memory that they share."""
    tables = ["a", "b", "c", "d"]
    for table in [*tables, "huge"]:
        db.sql(f"CREATE TABLE {table} (id INT PRIMARY KEY, few INT, pad LONGTEXT)")
    write_parquet(job)
    job.settings["speed.byteCapacity"] = 2**26
    job.run()
    running = job.start()
    for turn in range(7):
        for table in tables if turn < 3 else tables[:1]:
            row = f"n + {turn * 2000}, NULLIF(n % 3, 0), CONCAT(n, REPEAT('p', 2000))"
            db.sql(f"INSERT INTO {table} SELECT {row} FROM {db.numbers(2000)}")
        if turn in (3, 6):
            job.await_caught_up(running)
            running.kill()
            running = job.start() if turn == 3 else None
    assert not files_in(job.home / "lake")
    db.sql("INSERT INTO huge VALUES (1, 1, 'a'), (2, 2, REPEAT('é', 25000000)), (3, 3, 'z')")
    job.run()
    query = "SELECT COUNT(*), SUM(id * few), SUM(CHAR_LENGTH(pad) * id) FROM "
    for table in [*tables, "huge"]:
        (found,) = ask_duckdb(f"{query} '{folder_of(job, table)}/*.parquet'")
        assert tuple(found.values()) == db.sql(query + table)[0]
        assert_sequences_rise(folder_of(job, table))
    metadata = metadata_of(*files_in(folder_of(job, "a")))
    assert metadata.num_row_groups == 2 and metadata.row_group(0).num_rows > 10000
    assert "RLE_DICTIONARY" in metadata.row_group(0).column(1).encodings
    assert metadata_of(*files_in(folder_of(job, "huge"))).serialized_size < 2000


def contents(folder):
    return {path: path.read_bytes() for path in files_in(folder)}


def test_a_file_that_shows_is_whole_and_final_across_kills(db, job):
    tables, chance, seen = ["by_text", "keyless"], random.Random(SEED), {}
    for table in tables:
        create_table(db, table, 2000)
    write_parquet(job, "lake/{db}/{table}/date={date}/part.parquet")
    job.settings |= {"speed.record": 3000, "sink.rotate.bytes": 150000, "sink.rotate.seconds": 1}
    with Traffic(db, tables, 2000, pause_s=0.02):
        for _ in range(5):
            running = job.start()
            time.sleep(chance.uniform(0.05, 1.2))
            running.kill()
            seen = contents(job.home / "lake") | seen
    running = job.start("--set", "speed.record=0")
    job.await_caught_up(running)
    running.until(lambda: not list(job.home.glob("lake/*/*/.*")), "files to end by their age")
    assert seen.items() <= contents(job.home / "lake").items()
    assert_logs_equal_source(job)
    ops = sum((assert_sequences_rise(folder_of(job, table)) for table in tables), Counter())
    counted = job.status()["operations"]
    assert ops["r"] == counted["r"]
    assert ops["c"] + ops["u"] == counted["c"] + counted["u"]


def assert_plain_equals_source(job, *tables):
    for table in tables:
        assert_rows_equal(read_with_pyarrow(folder_of(job, table)), job.db, table)
    assert not list(job.home.glob("lake/*/*/.*"))


@pytest.mark.memory
def test_a_snapshot_replaces_the_last_one_only_when_it_succeeds(db, job):
    for table, rows in {"keyed": 9000, "keyless": 3000, "gone": 1, "spared": 1, "bare": 1}.items():
        create_table(db, table, rows)
    write_parquet(job)
    job.settings |= {"sink.rotate.bytes": 30000, "speed.channel": 2}
    job.run(*SNAPSHOT)
    assert_plain_equals_source(job, "keyed", "keyless", "gone")
    last = contents(job.home / "lake")

    db.sql("DROP TABLE gone; TRUNCATE bare; DELETE FROM keyed LIMIT 1000; UPDATE keyless SET v = 1")
    job.exclude = "*.spared"
    for turn in range(3):
        running = job.start(*SNAPSHOT, "--set", "speed.record=700")  # keyed stays unfinished
        job.await_rows(running, 400)
        running.stop(143) if turn == 1 else running.kill()
        assert contents(job.home / "lake") == last
    db.sql("ALTER TABLE keyed ADD d DATE DEFAULT '2024-01-01'; SET sql_mode = ''")
    db.sql("INSERT INTO keyed VALUES (99999, 0, '', '0000-00-00')")
    job.fails(4, *SNAPSHOT)
    assert contents(job.home / "lake") == last

    dirty.limit(job, record=1)
    job.run(*SNAPSHOT, code=3)
    db.sql("UPDATE keyed SET d = NULL WHERE id = 99999; CREATE TABLE later (id INT)")
    job.command("dirty", "replay")
    yours = folder_of(job, "keyed") / "part_202401.parquet"
    yours.write_text("a copy that the user keeps")
    job.run(*SNAPSHOT)
    yours.unlink()
    assert_plain_equals_source(job, "keyed", "keyless", "bare", "spared")
    assert metadata_of(*files_in(folder_of(job, "bare"))).schema.names == ["id", "v", "pad"]
    assert not files_in(folder_of(job, "gone")) + files_in(folder_of(job, "later"))

    db.sql("DELETE FROM keyless LIMIT 2900")
    job.command("resnapshot", "--tables", "*.keyless")
    job.run(*SNAPSHOT, code=6)
    assert_plain_equals_source(job, "keyed", "keyless", "later")
    job.call("check", *job.arguments(*SNAPSHOT)[1:])
    job.command("reset", "--yes")
    assert "already has content" in job.fails(2, *SNAPSHOT)


def test_a_snapshot_that_stops_while_it_is_published_goes_on_from_there(db, job):
    for table in "abc":
        create_table(db, table, 3)
    write_parquet(job)
    job.settings["sink.rotate.bytes"] = 1
    job.run(*SNAPSHOT)

    def stop_within_b():
        db.sql("UPDATE a SET v = v + 1; UPDATE b SET v = v + 1; UPDATE c SET v = v + 1")
        obstacle = folder_of(job, "b") / "part_000002.parquet"
        obstacle.unlink()
        obstacle.mkdir()
        assert "Is a directory" in job.fails(1, *SNAPSHOT)
        obstacle.rmdir()

    db.sql("DELETE FROM a LIMIT 1; DELETE FROM b LIMIT 1; DELETE FROM c LIMIT 1")
    stop_within_b()
    assert " 0 events read" in job.run(*SNAPSHOT).log
    assert_plain_equals_source(job, *"abc")

    # The last run's file has the name of the first, and a reader has taken the second.
    for lost in ("c/.part_000001.parquet.open", "a/part_000001.parquet"):
        stop_within_b()
        (folder_of(job, "a").parent / lost).unlink()
        assert "starting afresh, since the sink has lost" in job.run(*SNAPSHOT).log
        assert_plain_equals_source(job, *"abc")


def test_a_dated_snapshot_leaves_the_files_of_other_days(db, job):
    create_table(db, "t", 3)
    write_parquet(job, "lake/{date}/{table}.parquet")
    job.run(*SNAPSHOT)
    (today,) = (job.home / "lake").iterdir()
    today.rename(today.with_name("1970-01-10"))
    with contextlib.closing(sqlite3.connect(job.home / "tailrace.state/state.db")) as state, state:
        state.execute(f"""UPDATE records SET key = replace(key, '{today.name}', '1970-01-10'),
            value = json_replace(value, '$.day', '9')""")
    db.sql("ALTER TABLE t DROP v, ADD n INT FIRST")
    job.run(*SNAPSHOT)
    assert [metadata_of(path).num_rows for path in files_in(job.home / "lake")] == [3, 3]
    assert field_ids(files_in(job.home / "lake")[-1]) == {"n": 4, "id": 1, "pad": 3}


def test_a_frozen_table_keeps_its_last_snapshot_until_the_thaw(db, job):
    create_table(db, "t", 3)
    create_table(db, "u", 3)
    write_parquet(job)
    job.run(*SNAPSHOT)
    job.command("freeze", "--tables", "*.t")
    job.run(*SNAPSHOT, code=5)
    last = contents(folder_of(job, "t"))
    db.sql("UPDATE t SET v = 1; UPDATE u SET v = 1")
    job.run(*SNAPSHOT, code=5)
    assert contents(folder_of(job, "t")) == last
    assert_plain_equals_source(job, "u")
    job.command("thaw", "--deliver")
    job.run(*SNAPSHOT)
    assert_plain_equals_source(job, "t", "u")


@pytest.mark.parametrize("name", ["part.parquet", "part.jsonl"])
def test_a_query_that_is_cut_off_and_runs_again_has_each_row_once(db, job, name):
    create_table(db, "t", 3000)
    lock = f"GET_LOCK('{db.name}', 99)"
    sql = f"""SELECT id, CAST(id / 4 AS DECIMAL(9, 2)) AS d, pad AS ID FROM {db.name}.t
        WHERE id < 0 OR {lock} + id"""
    settings = {"source.queries": json.dumps([{"name": "q.r", "sql": sql}])}
    settings |= {"sink.writeMode": "truncate", "retry.maxDelayMs": 50}
    options = [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
    db.sql(f"DO {lock}")  # which the query waits for at its last row
    running = job.start_command(
        "run", "--source", job.source, "--sink", f"file:{name}", *SNAPSHOT, *options
    )
    running.until(lambda: any(path.stat().st_size > 999 for path in job.home.glob("*part*")))
    waiting = "SELECT id FROM information_schema.processlist WHERE state = 'User lock'"
    waiting += " AND command = 'Execute'"  # the job's watchdog waits for a lock too
    ((session,),) = running.until(lambda: db.sql(waiting))
    db.sql(f"KILL {session}; DO RELEASE_LOCK('{db.name}')")
    running.finish()
    assert "retrying" in running.log
    if name == "part.jsonl":
        assert len((job.home / name).read_bytes().splitlines()) == 3000
        return
    rows = read_with_pyarrow(job.home / "part_000001.parquet")
    assert len(rows) == 3000 and rows[0] == {
        "id": -8997,
        "d": Decimal("-2249.25"),
        "ID_2": "p" * 150,
    }


def test_where_parquet_goes_and_where_it_does_not(db, job):
    create_table(db, "t", 3)
    parquet = ("--format", "parquet", "--state", "piped")
    (job.home / "piped.parquet").write_bytes(job.run(*SNAPSHOT, *parquet, "--sink", "-").stdout)
    assert_rows_equal(read_with_pyarrow(job.home / "piped.parquet"), db, "t")
    job.run(*SNAPSHOT, *parquet[:2], "--sink", "file:/dev/null", "--state", "null")
    assert "Add --mode snapshot" in job.fails(2, *parquet[:2], "--sink", "-")
    assert "neither for Kafka" in job.fails(2, *parquet, "--sink", "kafka://127.0.0.1:1")
    assert "its own pages" in job.fails(2, *parquet, "--sink", "file:x.parquet.gz")

    write_parquet(job, "old.parquet")
    job.run("--format", "json")
    db.sql("DELETE FROM t LIMIT 1")
    assert "goes on as json" in job.run().log
    assert (job.home / "old.parquet").read_bytes().count(b"\n") == 4

    write_parquet(job)
    job.command("reset", "--yes")
    running = job.start()
    job.await_caught_up(running)
    running.kill()
    next(job.home.glob("lake/*/t/.*.spool")).unlink()
    assert "which has rows that are in no other file" in job.fails(1)


def test_a_change_log_is_one_tables_and_follows_no_other(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    write_parquet(job, f"lake/{db.name}/t/part.parquet")
    folder_of(job, "t").mkdir(parents=True)
    job.run()
    db.sql("CREATE TABLE scratch (x TEXT); TRUNCATE scratch; DROP TABLE scratch")
    job.run()
    assert_logs_equal_source(job)
    db.sql("CREATE TABLE twin LIKE t; INSERT INTO twin VALUES (7); DROP TABLE twin")
    assert "would share one" in job.fails(2)
    assert_logs_equal_source(job)

    job.command("reset", "--yes")
    db.sql("DELETE FROM t WHERE id = 2")
    assert "cannot follow another change log" in job.fails(2, "--set", "sink.writeMode=append")
    job.run("--set", "sink.writeMode=truncate")
    assert_logs_equal_source(job)


def test_a_dropped_column_that_returns_in_another_case_has_no_old_values(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, note TEXT); INSERT INTO t VALUES (1, 'old')")
    write_parquet(job)
    job.run()
    db.sql("ALTER TABLE t DROP note; ALTER TABLE t ADD Note TEXT")
    assert stale_in(job.run().log) == {"t"}
