"""Every type arrives in each database as it was, from the copy and from the binlog."""

import json
import random

import pytest
from harness.cases import CASES, parts_of, servers_for, settings_of
from harness.columns import insert, random_column
from harness.paths import SEED, seeds

# What PostgreSQL has no value for, and so must reject.
BEYOND_POSTGRESQL = {
    "latin1-is-cp1252": "zero character",
    "string-length-prefix": "zero character",
    "zero-and-partial-dates": "zero dates",
}
# ClickHouse holds these cases' dates only as text.
BEYOND_CLICKHOUSE = {"zero-and-partial-dates"}
DATES_AS_TEXT = json.dumps([{"from": ["date", "datetime", "timestamp"], "to": "String"}])
# Where the binlog lacks values, so that a table is stale until it is copied again.
STALE = {
    "partition-maintenance",
    "rename-swap-shadow-table",
    "ddl-rare-syntax",
    "generated-columns",
}


def pairs():
    for case in CASES:
        sources = servers_for(case)
        source = "mysql-8.4" if "mysql-8.4" in sources else sources[-1]
        # A twin on the source's own server would leave it open whose labels a new table has.
        twin = "mysql-8.0" if case.stem == "ddl-that-the-server-prints" else source
        for into in (twin, "postgresql", "clickhouse"):
            yield pytest.param(source, into, case, id=f"{source}-{into}-{case.stem}")


@pytest.mark.servers()
@pytest.mark.targets()
@pytest.mark.parametrize("kind, into, case", list(pairs()))
def test_case(db, job, target, set_global, case):
    for name, value in settings_of(case).items():
        set_global(name, value)
    refusal = BEYOND_POSTGRESQL.get(case.stem) if target.is_postgresql else None
    if target.server.kind == "clickhouse" and case.stem in BEYOND_CLICKHOUSE:
        job.settings["sink.types"] = DATES_AS_TEXT
    log = ""
    for part in parts_of(case):
        db.client(part)
        if not refusal:
            log += job.run().log
    if refusal:
        assert refusal in job.fails(4)
        return
    assert ("is repaired" in log) == (case.stem in STALE)
    target.assert_equal()


def take_out_misfits(db, has_zero_characters):
    """Takes out the dates that do not exist, and any zero characters that the target lacks."""
    for name, kind, *_ in db.sql("SHOW COLUMNS FROM made"):
        if not has_zero_characters and (kind.startswith(("char", "varchar")) or "text" in kind):
            db.sql(
                f"UPDATE made SET {name} = NULL WHERE INSTR(CONVERT({name} USING utf8mb4) "
                "COLLATE utf8mb4_bin, CHAR(0 USING utf8mb4))"
            )
        elif kind.startswith("date"):
            db.sql(f"""UPDATE made SET {name} = NULL WHERE NOT (YEAR({name}) AND MONTH({name})
                AND DAY({name}) BETWEEN 1 AND 28)""")


@pytest.mark.servers()
@pytest.mark.targets()
@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize(
    "kind, into",
    [("mysql-8.4", "mysql-8.4"), ("mysql-8.4", "postgresql"), ("mariadb", "postgresql")]
    + [
        ("mariadb", "mysql-8.4"),
        ("mysql-9", "mariadb"),
        ("mariadb-11.8", "mariadb-11.8"),
        ("mysql-8.4", "mysql-5.7"),
        ("mysql-9", "clickhouse"),
        ("mariadb", "clickhouse"),
    ],
)
def test_random_types(db, job, target, seed):
    chance = random.Random(seed)
    columns = [random_column(chance, db) for _ in range(40)]
    declared = ", ".join(f"c{i} {kind}" for i, (kind, _) in enumerate(columns))
    db.sql("SET sql_mode = 'ALLOW_INVALID_DATES'")
    db.sql(f"CREATE TABLE made (id INT PRIMARY KEY, {declared}); CREATE TABLE keyed LIKE made")
    db.sql("CREATE TABLE keyless LIKE made; ALTER TABLE keyless DROP PRIMARY KEY")
    for number in range(60):
        insert(
            db,
            "made",
            [number, *(None if chance.random() < 0.1 else make() for _, make in columns)],
        )
    if target.server.kind in ("postgresql", "clickhouse"):
        take_out_misfits(db, not target.is_postgresql)
    job.run()
    db.sql("INSERT INTO keyed SELECT * FROM made; INSERT INTO keyless SELECT * FROM made")
    job.run()
    db.sql("UPDATE keyless SET id = id + 100; DELETE FROM keyless WHERE id < 120")
    job.run()
    # A new copy has to give each row its neighbour's values, and to delete one and insert one.
    db.sql("SET sql_log_bin = 0; UPDATE made SET id = id - 1 ORDER BY id; SET sql_log_bin = 1")
    job.command("resnapshot", "--tables", f"{db.name}.made")
    job.run()
    if target.job.db.server.kind == "mysql-8.4" and target.server.kind == "mysql-5.7":
        assert target.verify() == []  # which prints JSON otherwise
    else:
        target.assert_equal()


@pytest.mark.servers("mysql-5.7")
def test_control_characters_that_the_source_leaves_bare_in_json(db, job, target):
    db.sql(r"""CREATE TABLE t (j JSON); INSERT INTO t VALUES ('["a\\u001fb"]')""")
    job.run()
    assert target.verify() == []
    [(text,)] = target.sql("SELECT CAST(j AS CHAR(99)) FROM t")
    assert json.loads(text) == ["a\x1fb"]


@pytest.mark.servers("mysql-8.4")
@pytest.mark.targets("mysql-8.4")
def test_numbers_in_json_keep_every_digit(db, job, target):
    chance = random.Random(SEED)
    reals = ", ".join(
        f"{chance.uniform(-1, 1) * 10 ** chance.randint(-30, 30):.16e}" for _ in range(300)
    )
    db.sql(f"""CREATE TABLE t (j JSON); INSERT INTO t VALUES (JSON_ARRAY({reals})),
        (JSON_OBJECT('a"', 1.50, 'b', JSON_ARRAY(123456789012345678901234567890.5,
        {json.dumps("x'y")}, NULL)))""")
    job.run()
    target.assert_equal()


@pytest.mark.servers("mysql-8.4")
@pytest.mark.targets("postgresql")
def test_postgresql_rejects_what_it_has_no_value_for(db, job, target):
    db.sql("SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, d DATE NOT NULL, s TEXT)")
    db.sql("INSERT INTO t VALUES (1, '2024-00-01', 'a')")
    assert "sink.zeroDates" in job.fails(4)
    job.settings["sink.zeroDates"] = "null"
    job.run()
    assert target.sql("SELECT * FROM t") == [(1, None, "a")] and target.verify() == []
    db.sql("INSERT INTO t VALUES (2, '2024-01-01', 'a\\0b')")
    assert '{"id":2}' in job.fails(4)


@pytest.mark.servers("mysql-8.4")
@pytest.mark.targets("postgresql")
def test_a_text_keeps_its_leading_zeros_or_is_dirty(db, job, target):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0)")
    job.run("--mode", "snapshot")
    db.sql("ALTER TABLE t MODIFY v VARCHAR(9); INSERT INTO t VALUES (2, '007')")
    assert "leading zeros" in job.fails(4, "--mode", "snapshot")
    target.sql("ALTER TABLE t ALTER v TYPE TEXT")
    job.run("--mode", "snapshot")
    target.assert_equal()


@pytest.mark.servers("mysql-8.4")
@pytest.mark.targets("postgresql")
def test_an_existing_postgresql_table_may_have_types_of_its_own(db, job, target):
    db.sql("""CREATE TABLE t (ID INT PRIMARY KEY, Flag BOOL, bits BIT(4), doc JSON,
        mood ENUM('a', 'b'),
        uid CHAR(36), at TIME, code CHAR(3), twice INT, price DECIMAL(6, 2))""")
    db.sql("""INSERT INTO t VALUES (1, TRUE, 5, '{"bb": [1.5], "a": 1e30}', 'b',
        '123e4567-e89b-12d3-a456-426614174000', '12:00:01', 'ab', 2, 3)""")
    target.sql("""CREATE TYPE mood AS ENUM ('a', 'b');
        CREATE TABLE t (id INT GENERATED ALWAYS AS IDENTITY
        PRIMARY KEY, flag BOOL, bits BIT(4), doc JSONB, mood mood, uid UUID, at TIME, code CHAR(5),
        twice INT GENERATED ALWAYS AS (2 * id) STORED, price INT)""")
    job.run()
    db.sql("UPDATE t SET Flag = FALSE")
    job.run()
    assert target.sql("SELECT flag, bits::text, doc -> 'bb', price FROM t") == [
        (False, "0101", [1.5], 3)
    ]
    assert target.verify() == []
    db.sql("UPDATE t SET Flag = 2")
    assert "out of range" in job.fails(4)
