"""Schema changes: what the sink is told, and when a table goes stale."""

import random
import re
import struct

import pymysql
import pytest
from harness.columns import insert, random_column
from harness.job import stale_in
from harness.oracle import (
    assert_consumer_equals_source,
    assert_replays_to_source,
    canonical,
    select,
)
from harness.paths import seeds
from harness.servers import ALL

everywhere = pytest.mark.servers(*ALL)


def column(name, kind, charset=None, nullable=True):
    return {"name": name, "type": kind, "charset": charset, "nullable": nullable}


def test_schema_changes_are_delivered_in_order_if_asked_for(db, followed):
    alter = "ALTER TABLE t ADD n DECIMAL(5,2) FIRST"
    db.sql(f"UPDATE t SET v = 'b'; {alter}; UPDATE t SET n = 1; CREATE TABLE _aside (n INT)")
    db.sql("RENAME TABLE t TO u; DROP TABLE u")
    followed.run("--set", "sink.schemaChanges=true")
    assert followed.ops() == "rususs" + "ts" + "t"  # a repair empties the old name
    assert [e["source"]["table"] for e in followed.events() if e["op"] == "t"] == ["u", "t"]
    altered, left, arrived, dropped = (e for e in followed.events() if e["op"] == "s")
    old = [column("id", "int", nullable=False), column("v", "varchar(100)", "utf8mb4")]
    new = [column("n", "decimal(5,2)"), *old]
    assert [altered[k] for k in ("ddl", "oldColumns", "newColumns")] == [alter, old, new]
    assert altered["key"] == ["id"]
    assert (left["source"]["table"], left["newColumns"]) == ("t", None)
    assert (arrived["source"]["table"], arrived["newColumns"]) == ("u", new)
    assert (dropped["oldColumns"], dropped["newColumns"]) == (new, None)
    assert followed.status()["operations"]["s"] == 4


def test_a_password_in_ddl_is_masked(db, followed):
    db.sql("ALTER TABLE t CONNECTION = 'mysql://user:hunter2@elsewhere/db/t'")
    db.sql(f"CREATE USER {db.name} IDENTIFIED BY 'hunter2'")
    log = followed.run("--set", "sink.schemaChanges=true").log
    assert "user:***@" in followed.events()[-1]["ddl"]
    assert "hunter2" not in log + followed.output.read_text()


def test_a_table_that_was_copied_empty_has_no_values_to_rewrite(db, job):
    db.sql("CREATE TABLE t (v INT)")
    job.run()
    db.sql("ALTER TABLE t MODIFY v TEXT")
    job.run()
    assert job.stale() == []


@everywhere
def test_a_lagging_job_knows_a_table_from_another_database(private_job):
    job = private_job()
    job.db.sql("CREATE TABLE t (n INT); CREATE DATABASE other; CREATE TABLE other.m (a INT)")
    job.run()
    for making in ("CREATE TABLE n LIKE other.m", "RENAME TABLE other.m TO n"):
        job.db.sql(f"{making}; INSERT INTO n VALUES (1); DROP TABLE n")
    job.run()
    assert job.changes() == [("c", None, {"a": 1}), ("t", None, None)] * 2


@everywhere
def test_a_temporary_table_is_not_taken_for_the_one_that_it_hides(db, followed):
    db.sql("SET binlog_format = STATEMENT; CREATE TEMPORARY TABLE t (a INT)")
    followed.run()
    db.sql("INSERT INTO t VALUES (1); ALTER TABLE t ADD b INT; TRUNCATE t; DROP TABLE t")
    followed.run()
    assert followed.ops() == "r"
    db.sql("TRUNCATE t")
    followed.run()
    assert followed.ops() == "rt"


def test_a_table_that_only_looks_like_a_shadow_is_captured(db, job):
    job.exclude = None
    db.sql("CREATE TABLE _a_new SELECT 1 AS n")
    job.run()
    db.sql("CREATE TABLE _b_old SELECT 2 AS n")
    job.run()
    assert job.ops() == "rc"


# Each script gets a table of its own, for which T stands.
KEEPING = [
    "ALTER TABLE T ADD n INT, MODIFY v TEXT, MODIFY id BIGINT, ADD KEY (n)",
    "ALTER TABLE T MODIFY v VARCHAR(5), ENGINE = InnoDB; OPTIMIZE TABLE T; REPAIR TABLE T",
    "TRUNCATE T; ALTER TABLE T MODIFY v BLOB",
    "TRUNCATE T; ALTER TABLE T MODIFY id INT AUTO_INCREMENT, ADD g INT AS (7) STORED;"
    "INSERT INTO T () VALUES ();"
    "ALTER TABLE T MODIFY id BIGINT AUTO_INCREMENT, MODIFY g INT AS (7) STORED COMMENT 'same'",
    "CREATE TABLE _T LIKE T; RENAME TABLE _T TO T_u",
    "ALTER TABLE T PARTITION BY HASH (id) PARTITIONS 2",
    "CREATE VIEW T_w AS SELECT 1 AS n; RENAME TABLE T_w TO T_x; DROP VIEW T_x",
]
CHANGING = [
    "SET sql_mode = ''; ALTER TABLE T MODIFY v VARCHAR(5)",
    "ALTER TABLE T MODIFY v BLOB",
    "ALTER TABLE T MODIFY id INT AUTO_INCREMENT",
    "ALTER TABLE T DROP v, ADD v VARCHAR(100)",
    "ALTER TABLE T MODIFY v TEXT; ALTER TABLE T MODIFY v VARCHAR(3)",
    "ALTER TABLE T ADD s TIMESTAMP NULL; UPDATE T SET s = NOW();"
    "ALTER TABLE T MODIFY s TIMESTAMP NOT NULL",
    "ALTER TABLE T ADD u CHAR(3) DEFAULT (CONCAT(id, v))",
    "SET sql_mode = 'PAD_CHAR_TO_FULL_LENGTH'; ALTER TABLE T ADD c CHAR(5);"
    "ALTER TABLE T MODIFY c VARCHAR(9)",
    "TRUNCATE T; ALTER TABLE T ADD e ENUM('a', 'b'), ADD g INT AS (e + 0);"
    "INSERT INTO T (id, e) VALUES (1, 'a'); ALTER TABLE T MODIFY e ENUM('b', 'a')",
    "ALTER TABLE T ENGINE = MyISAM; REPAIR TABLE T",
    "ALTER TABLE T DROP PRIMARY KEY, MODIFY v VARCHAR(100) NOT NULL, ENGINE = CSV",
    "CREATE TABLE _T LIKE T; RENAME TABLE T TO _T_o, _T TO T",
    "ALTER TABLE T PARTITION BY HASH (id); ALTER TABLE T TRUNCATE PARTITION p0",
]


def test_what_makes_a_table_stale(db, job):
    scripts = {f"t{number}": script for number, script in enumerate(KEEPING + CHANGING)}
    for table in scripts:
        db.sql(f"CREATE TABLE {table} (id INT PRIMARY KEY, v VARCHAR(100))")
        db.sql(f"INSERT INTO {table} VALUES (1, 'a')")
    job.run()
    for table, script in scripts.items():
        script = re.sub(r"(?<![A-Z])T(?![A-Z])", table, script)
        db.sql(f"SET sql_mode = 'STRICT_ALL_TABLES'; {script}")
    stale = stale_in(job.run().log)
    assert [scripts.get(table, table) for table in sorted(stale, key=[*scripts].index)] == CHANGING
    assert_consumer_equals_source([job.events()], db)


@everywhere
@pytest.mark.parametrize("seed", seeds(1))
def test_no_change_of_type_rewrites_values_unnoticed(db, job, seed):
    chance, changes = random.Random(seed), {}
    db.sql("SET sql_mode = ''")
    for table in (f"t{number}" for number in range(60)):
        old, make = random_column(chance, db)
        others = [random_column(chance, db)[0] for _ in range(60)]
        kin = [name for name in others if name[:3] == old[:3] or "CHAR" in name and "CHAR" in old]
        changes[table] = (old, chance.choice(kin * 5 + others[:1]))
        db.sql(f"CREATE TABLE {table} (c {old})")
        for value in [None, *(make() for _ in range(8))]:
            insert(db, table, [value])
    job.run()
    rewritten = set()
    for table, (_, new) in changes.items():
        before = sorted(map(canonical, select(db, table)))
        try:
            db.sql(f"SET sql_mode = '{chance.choice(['', 'STRICT_ALL_TABLES'])}'")
            db.sql(f"ALTER TABLE {table} MODIFY c {new} {chance.choice(['', '', '', 'NOT NULL'])}")
            if before != sorted(map(canonical, select(db, table))):
                rewritten.add(table)
        except (UnicodeDecodeError, struct.error):  # a character or a float was cut in two
            rewritten.add(table)
        except pymysql.MySQLError:
            continue
    job.run("--set", "repair=manual", code=6)
    assert rewritten and [changes[table] for table in rewritten - set(job.stale())] == []


@everywhere
def test_new_tables_take_the_database_default_of_their_time(db, followed):
    other = f"{db.name}_later"
    followed.tables = f"{db.name}*.*"
    for charset in ("latin1", "cp1251"):
        db.sql(f"ALTER DATABASE CHARACTER SET {charset}; CREATE TABLE {charset} (v TEXT)")
        db.sql(f"INSERT INTO {charset} VALUES (x'E9'); DROP TABLE {charset}")
    db.sql(f"SET character_set_server = greek; CREATE DATABASE {other}; USE {other}")
    db.sql(f"CREATE TABLE n (v TEXT); INSERT INTO n VALUES (x'E9'); DROP DATABASE {other}")
    followed.run()
    assert [after["v"] for op, _, after in followed.changes() if op == "c"] == ["é", "й", "ι"]


@pytest.mark.servers("mysql-5.7", "mysql-8.4", "mariadb")
def test_names_are_folded_where_the_server_folds_them(private_job):
    job = private_job("--lower-case-table-names=1")
    db = job.db
    job.tables = f"{db.name.upper()}.ÉT*"
    db.sql("CREATE TABLE Été (a INT); INSERT INTO éTÉ VALUES (1)")
    job.run()
    db.sql(f"ALTER TABLE {db.name.upper()}.ÉTÉ ADD B INT FIRST; INSERT INTO Été VALUES (2, 3)")
    db.sql("CREATE TABLE ÉTA LIKE ÉTé; INSERT INTO étA VALUES (4, 5); TRUNCATE ÉTÉ; DROP TABLE Éta")
    job.run()
    assert [e["source"]["table"] for e in job.events()] == ["été", "été", "éta", "été", "éta"]
    assert job.changes()[:2] == [("c", None, {"B": 2, "a": 3}), ("c", None, {"B": 4, "a": 5})]


@pytest.mark.servers("mariadb")
def test_a_two_phase_alter_counts_only_when_it_commits(db, followed):
    db.sql("SET binlog_alter_two_phase = ON; INSERT INTO t VALUES (2, 'a')")
    with pytest.raises(pymysql.IntegrityError):
        db.sql("ALTER TABLE t ADD lost INT, ADD UNIQUE (v)")
    db.sql("ALTER TABLE t ADD n INT FIRST, ALGORITHM = COPY; UPDATE t SET n = id")
    with pytest.raises(pymysql.IntegrityError):
        db.sql("CREATE TABLE _u (v INT); CREATE OR REPLACE TABLE _u (UNIQUE (v)) SELECT v FROM t")
    db.sql("CREATE SEQUENCE s; SELECT NEXTVAL(s); ALTER SEQUENCE s RESTART; DROP SEQUENCE s")
    followed.run("--set", "sink.schemaChanges=true")
    assert followed.ops() == "rcsuu"
    assert_replays_to_source(followed.events(), db)
