"""The sink clickhouse://: its tables, its types and its settings."""

import base64
import json
import ssl

import pytest
from harness import dirty, pools
from harness.certificates import SIGNED, make_certificate
from harness.check import Report
from harness.clickhouse import Gateway
from harness.imports import convert, save
from harness.job import stale_in

pytestmark = [pytest.mark.servers("mysql-8.4"), pytest.mark.targets("clickhouse")]
OWN_COLUMNS = "__version UInt64, __deleted UInt8"
REPLACING = "ENGINE = ReplacingMergeTree(__version, __deleted)"


def layout(target, table):
    where = f"database = 'DB' AND name = '{table}'"
    return target.sql(f"SELECT sorting_key, partition_key FROM system.tables WHERE {where}")[0]


def make_table(target, definition):
    target.sql("CREATE DATABASE IF NOT EXISTS DB")
    target.sql(f"CREATE OR REPLACE TABLE DB.{definition}")


@pytest.mark.smoke
def test_final_gives_the_rows_of_the_source(db, job, target):
    db.sql("""CREATE TABLE t (id INT, code VARCHAR(9), total DECIMAL(12,2) NOT NULL, at DATETIME(3),
            state ENUM('new', 'paid'), __version TINYINT, PRIMARY KEY (code, id));
        INSERT INTO t VALUES (1, 'a', -0.5, '9999-12-31 23:59:59.999', 'new', 1),
            (2, 'é', 7, '1000-01-01', NULL, NULL), (3, '', 0, NULL, 'paid', 3);
        CREATE TABLE log (n INT, note TEXT);
        INSERT INTO log VALUES (1, 'x'), (1, 'x'), (1, 'x'), (NULL, NULL), (2, 'y')""")
    assert Report(job).failures == []
    job.run()
    assert target.types("t") == {
        "id": "Int32",
        "code": "String",
        "total": "Decimal(12, 2)",
        "at": "Nullable(DateTime64(3, 'UTC'))",
        "state": "LowCardinality(Nullable(String))",
        "__version": "Nullable(Int8)",
        "___version": "UInt64",
        "___deleted": "UInt8",
    }
    assert layout(target, "t")[0].strip("()") == "code, id"
    db.sql("""UPDATE t SET id = 9, total = 1 WHERE id = 1; DELETE FROM t WHERE id = 2;
        DELETE FROM log WHERE n = 1 LIMIT 2; UPDATE log SET n = 2, note = 'y' WHERE n IS NULL;
        INSERT INTO log VALUES (3, 'z'); DELETE FROM log WHERE n = 3;
        INSERT INTO log VALUES (3, 'z')""")
    job.run()
    target.assert_equal()
    for table in ("t", "log"):
        target.sql(f"OPTIMIZE TABLE DB.{table} FINAL")
    db.sql("DELETE FROM log WHERE n = 2 LIMIT 1")
    job.run()
    target.assert_equal()

    db.sql("""SET sql_log_bin = 0; UPDATE t SET total = 2 WHERE id = 9; DELETE FROM t WHERE id = 3;
        INSERT INTO t (id, code, total) VALUES (4, 'b', 0); DELETE FROM log WHERE n = 1""")
    differences = target.verify(code=1)
    assert [(kind, key) for kind, key in differences if "code" in key] == [
        ("extra", {"code": "", "id": 3}),
        ("changed", {"code": "a", "id": 9}),
        ("missing", {"code": "b", "id": 4}),
    ]
    assert len(differences) == 4


@pytest.mark.memory
def test_a_value_that_the_server_would_change_is_dirty(db, job, target):
    """Each column has a value that fits the user's type, and then one that does not."""
    columns = {
        "small": ("INT", "UInt8", "255", "300"),
        "sign": ("INT", "UInt64", "0", "-1"),
        "huge": ("DECIMAL(65,0)", "Int128", "-" + "9" * 38, "9" * 39),
        "scale": ("DECIMAL(9,3)", "Decimal(5, 2)", "-999.99", "1.239"),
        "flag": ("TINYINT", "Bool", "1", "2"),
        "single": ("DOUBLE", "Float32", "0.5", "0.1"),
        "day": ("DATE", "Date", "'2149-06-06'", "'1969-12-31'"),
        "zero": ("DATE", "Date32", "'0001-01-01'", "'0000-00-00'"),
        "second": ("DATETIME(1)", "DateTime('UTC')", "'2106-01-01'", "'2020-01-01 00:00:00.5'"),
        "local": (
            "DATETIME",
            "DateTime('Europe/Berlin')",
            "'2024-10-27 02:30:00'",
            "'2024-03-31 02:30:00'",
        ),
        "label": ("VARCHAR(9)", "Enum8('it\\'s' = -3, 'b' = 2)", "'it''s'", "'c'"),
        "fixed": ("VARCHAR(9)", "FixedString(2)", "'ab'", "'a'"),
        "digits": ("VARCHAR(9)", "UInt16", "'7'", "'007'"),
        "uuid": ("CHAR(36)", "UUID", "'00112233-4455-6677-8899-aabbccddeeff'", "'x'"),
        "address": ("VARCHAR(45)", "IPv4", "'1.2.3.4'", "'::1'"),
        "absent": ("INT", "Int32", "1", "NULL"),
    }
    source, theirs = (", ".join(f"{n} {c[side]}" for n, c in columns.items()) for side in (0, 1))
    db.sql(f"SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, {source})")
    make_table(target, f"t (id Int32, {theirs}, {OWN_COLUMNS}) {REPLACING} ORDER BY id")
    for number, spoilt in enumerate([None, *columns]):
        values = (column[2 + (name == spoilt)] for name, column in columns.items())
        db.sql(f"INSERT INTO t VALUES ({number}, {', '.join(values)})")
    assert any("zero dates (in zero)" in warning for warning in Report(job).warnings)
    assert "the column small has a value that ClickHouse's UInt8 would change" in job.fails(4)
    dirty.limit(job, record=100)
    job.run(code=3)
    assert dirty.ids(job) == list(range(1, len(columns) + 1))
    printed = target.sql(f"SELECT {', '.join(f'toString({n})' for n in columns)} FROM DB.t FINAL")
    wanted = {name: column[2].strip("'").replace("''", "'") for name, column in columns.items()}
    assert printed == [tuple((wanted | {"flag": "true", "second": "2106-01-01 00:00:00"}).values())]
    assert {kind for kind, _ in target.verify(code=1)} == {"missing"}

    target.sql("ALTER TABLE DB.t MODIFY COLUMN small Int64")
    job.command("dirty", "replay")
    job.run(code=3)
    assert target.sql("SELECT id, small FROM DB.t FINAL ORDER BY id") == [(0, 255), (1, 300)]


def test_the_remedies_for_a_zero_date_work(db, job, target):
    db.sql("""SET sql_mode = '';
        CREATE TABLE t (id INT PRIMARY KEY, d DATE NOT NULL, e DATETIME(2));
        INSERT INTO t VALUES (1, '2020-01-01', '2020-01-01 00:00:00.50')""")
    job.run()
    db.sql("INSERT INTO t VALUES (2, 0, '2020-00-01')")
    assert 'Set sink.zeroDates to "null", or choose the type String' in job.fails(4)
    job.settings["sink.zeroDates"] = "null"
    job.run()
    assert target.sql("SELECT d, e FROM DB.t FINAL WHERE id = 2") == [(None, None)]
    assert target.verify() == []
    job.settings |= {"sink.zeroDates": "keep", "sink.types": '[{"columns": "d,e", "to": "String"}]'}
    job.run()
    target.assert_equal()


def test_an_older_server_gets_the_types_and_the_years_that_it_has(db, job, target):
    db.sql("""CREATE TABLE t (id INT PRIMARY KEY, d DATE, span TIME(1));
        INSERT INTO t VALUES (1, '1900-01-01', '-838:59:59'), (2, '2300-01-01', NULL)""")
    dirty.limit(job, record=1)
    with Gateway(target.server) as gateway:
        job.sink = gateway.url
        gateway.alter = lambda statement, answer: (
            b"\x0624.8.1\x03UTC\x1e1900-01-01 2299-12-31 23:59:59"
            if "version()" in statement
            else answer
        )
        job.run(code=3)
        assert dirty.ids(job) == [2]
        assert target.sql("SELECT d, span FROM DB.t FINAL") == [("1900-01-01", "-838:59:59.0")]
        gateway.alter = lambda statement, answer: b"\x0623.8.1\x03UTC\x00"
        assert "the job needs 24.3 or later" in job.fails(2)


def test_a_chosen_order_and_partitioning_keep_one_row_for_each_key(db, job, target):
    db.sql("""CREATE TABLE made (id INT PRIMARY KEY, city VARCHAR(9), day DATE NOT NULL, v INT);
        INSERT INTO made VALUES (1, 'a', '2024-01-01', 1), (2, NULL, '2024-01-02', 2),
            (3, 'a', '2024-02-01', 3);
        CREATE TABLE yours LIKE made; INSERT INTO yours SELECT * FROM made""")
    make_table(
        target,
        "yours (id Int64, city Nullable(String), day Date, v UInt8, twice Int64 MATERIALIZED v * 2,"
        " ver UInt64, gone UInt8) ENGINE = ReplacingMergeTree(ver, gone) PARTITION BY toYYYYMM(day)"
        " ORDER BY (toStartOfWeek(day), id)",
    )
    rule = {"tables": "*.made", "orderBy": ["city"], "partitionBy": "toYYYYMM(day)"}
    job.settings["sink.layouts"] = json.dumps([rule | {"partitionBy": "toYYYYMM(night)"}])
    assert "night" in job.fails(2)
    job.settings["sink.layouts"] = json.dumps([rule])
    dirty.limit(job, record=9)
    job.run()
    assert layout(target, "made") == ("city, id", "toYYYYMM(day)")

    def change(*statements):
        for table in ("made", "yours"):
            db.sql(";".join(statements).format(table))

    change(
        "UPDATE {0} SET city = 'b', day = '2024-03-01' WHERE id = 1",
        "UPDATE {0} SET day = '2024-01-03' WHERE id = 2",
        "UPDATE {0} SET city = NULL, day = '2024-01-31' WHERE id = 3",
    )
    job.run()
    target.assert_equal()
    # The row that a dirty update has left behind has none of the later change's old values.
    change(
        "UPDATE {0} SET v = 999, day = '2025-01-01' WHERE id < 3",
        "UPDATE {0} SET v = 4 WHERE id = 1",
        "DELETE FROM {0} WHERE id = 2",
    )
    job.settings["errorLimit.exitCode"] = 0
    job.run()
    for table in ("made", "yours"):
        target.sql(f"OPTIMIZE TABLE DB.{table} FINAL")
    target.assert_equal()

    db.sql("""ALTER TABLE made RENAME COLUMN day TO due;
        ALTER TABLE made MODIFY id BIGINT, CHANGE v w INT; UPDATE made SET id = id + 5e9""")
    job.run()
    assert layout(target, "made") == ("city, id", "toYYYYMM(due)")
    target.assert_equal()
    db.sql("ALTER TABLE yours DROP PRIMARY KEY, ADD PRIMARY KEY (id, v)")
    assert "the table is yours" in job.fails(1)


def test_a_table_that_would_lose_rows_is_refused(db, job, target):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)")
    usual = f"t (id Int32, v Int32, {OWN_COLUMNS})"
    for definition, reason in {
        f"{usual} ENGINE = MergeTree ORDER BY id": "has the engine MergeTree",
        f"{usual} ENGINE = ReplacingMergeTree(__version) ORDER BY id": "no deleted flag",
        f"{usual} {REPLACING} ORDER BY (v, intHash32(id))": "lacks the column id",
        f"t (id Int32, v Int32, at Date DEFAULT today(), {OWN_COLUMNS}) {REPLACING}"
        " PARTITION BY at ORDER BY id": "partitioned by the column at",
        f"t (id Int32, v Map(Int8, Int8), {OWN_COLUMNS}) {REPLACING} ORDER BY id": "type Map(",
    }.items():
        make_table(target, definition)
        assert reason in job.fails(2)
    assert any("Map(Int8, Int8)" in failure for failure in Report(job, code=2).failures)
    db.sql("ALTER TABLE t DROP PRIMARY KEY")
    make_table(target, f"{usual} {REPLACING} ORDER BY id")
    assert "a column __row UInt64 at the end of its ORDER BY" in job.fails(2)
    for key, value, reason in [
        ("sink.layouts", '[{"engine": "MergeTree"}]', "only in a ReplacingMergeTree"),
        ("sink.types", '[{"from": "int", "to": "Int8; DROP"}]', "cannot write 'Int8; DROP'"),
        ("sink.writeMode", "insert", "a table's engine decides"),
        ("sink.publish", "atomic", "only for a mysql:// or postgresql:// sink"),
    ]:
        assert reason in job.fails(2, "--set", f"{key}={value}")
    make_table(
        target, f"t (id Int32, v Int32, __row UInt64, {OWN_COLUMNS}) {REPLACING} ORDER BY __row"
    )
    job.run()
    target.assert_equal()


@pytest.mark.memory
def test_ddl_that_the_server_cannot_repeat_needs_no_new_copy(db, job, target):
    db.sql("""CREATE TABLE t (id INT PRIMARY KEY, a INT NOT NULL, b VARCHAR(9), c INT NOT NULL);
        INSERT INTO t VALUES (1, 10, 'x', 5), (2, 20, 'y', 5), (3, 30, NULL, 6)""")
    job.run()
    target.sql("ALTER TABLE DB.t ADD INDEX by_c c TYPE set(9) GRANULARITY 2")
    target.sql("ALTER TABLE DB.t ADD COLUMN mine String DEFAULT 'm' COMMENT 'it''s' CODEC(ZSTD)")
    target.sql("CREATE MATERIALIZED VIEW DB._seen ENGINE = Log AS SELECT c FROM DB.t")
    for statement in [
        "ALTER TABLE t MODIFY id BIGINT UNSIGNED",
        "ALTER TABLE t CHANGE id code BIGINT UNSIGNED, CHANGE a b INT NOT NULL,"
        " CHANGE b a VARCHAR(9)",
        "ALTER TABLE t ADD f DOUBLE NOT NULL DEFAULT 0.1, ADD g DATETIME(1) DEFAULT '1000-01-01'",
        "ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (c, code)",
        "ALTER TABLE t DROP PRIMARY KEY",
        "ALTER TABLE t ADD PRIMARY KEY (b), DROP code",
    ]:
        db.sql(f"{statement}; UPDATE t SET c = c + 1 LIMIT 2")
        assert not stale_in(job.run().log), statement
        target.assert_equal()
    assert layout(target, "t")[0].strip("()") == "b"
    created = target.value(
        "SELECT create_table_query FROM system.tables WHERE database = 'DB' AND name = 't'"
    )
    assert "INDEX by_c" in created and "DEFAULT 'm' COMMENT 'it\\'s' CODEC(ZSTD" in created
    assert target.value("SELECT max(c) FROM DB._seen") == db.value(
        "SELECT MAX(c) FROM t WHERE b < 30"
    )
    target.sql("DROP TABLE DB._seen")

    job.settings["sink.onSchemaChange"] = "mirror"
    db.sql("ALTER TABLE t RENAME TO u, DROP g; CREATE TABLE t (x INT); INSERT INTO t VALUES (1)")
    assert not stale_in(job.run().log)
    assert target.columns("u") == ["code", "b", "a", "c", "f", "mine"]
    target.assert_equal()
    db.sql("DROP TABLE t; TRUNCATE u")
    job.run()
    assert target.tables() == ["u"] and target.value("SELECT count() FROM DB.u") == 0


def test_routes_masks_guards_and_later_loads(db, job, target):
    pools.create(db, "t", "part_0", "part_1", "gone", rows=20)
    db.sql("CREATE TABLE log (n INT); INSERT INTO log VALUES (1), (1), (2)")
    job.sink = f"{target.url}/{db.name}"
    merged = {"tables": ["*.part_*"], "to": "part", "addColumns": {"shard": "{table}"}}
    job.settings["routes"] = json.dumps([merged | {"where": "v < 10"}])
    dirty.transform(job, {"column": "v", "mask": "null"})
    job.settings["sink.postSql"] = (
        "[\"ALTER TABLE @table MODIFY COMMENT 'Made by tailrace: @table'\"]"
    )
    job.run("--mode", "snapshot")
    assert target.sql("SELECT count(), count(v) FROM DB.t FINAL") == [(20, 0)]
    assert target.value(
        "SELECT comment FROM system.tables WHERE database = 'DB' AND name = 'log'"
    ).endswith("log")
    db.sql("""DELETE FROM t WHERE id > 15; DELETE FROM part_0 WHERE id = 1; DROP TABLE gone;
        DELETE FROM log LIMIT 1""")
    job.run("--mode", "snapshot")
    assert [target.count(table) for table in ("t", "part", "gone", "log")] == [15, 17, 0, 2]
    assert target.verify("--mode", "snapshot") == []

    job.command("reset", "--yes", "--sink", job.sink)
    db.sql("DELETE FROM part_1 WHERE id = 1")
    job.run()
    pools.guard(job, {"ddl": ["truncate"]})
    db.sql("TRUNCATE t; INSERT INTO t VALUES (99, 1); TRUNCATE part_0")
    job.run(code=5)
    assert [target.count(table) for table in ("t", "part")] == [15, 8]
    job.command("thaw", "--deliver")
    job.run()
    assert target.count("t") == 1 and target.verify() == []


def test_datax_writes_to_any_engine(db, job, target):
    db.sql("""CREATE TABLE t (id INT PRIMARY KEY, Name VARCHAR(9), at DATETIME, n INT);
        INSERT INTO t VALUES (1, 'a', '2024-07-01 08:00:00', NULL), (2, NULL, '2024-01-01', 300)""")
    columns = "Id UInt32, Name String, at DateTime('Asia/Shanghai'), n UInt8 DEFAULT 7"
    make_table(target, f"copy ({columns}) ENGINE = MergeTree ORDER BY at")
    target.sql("INSERT INTO DB.copy (Id) VALUES (9)")

    def side(name, kind, port, table, **more):
        url = f"jdbc:{kind}://127.0.0.1:{port}/{db.name}"
        connection = {"jdbcUrl": [url] if kind == "mysql" else url, "table": [table]}
        return {"name": name, "parameter": {"column": ["*"], "connection": [connection]} | more}

    writer = side(
        "clickhousewriter",
        "clickhouse",
        target.server.port,
        "copy",
        username="default",
        password="",
        preSql=["TRUNCATE TABLE @table"],
        batchSize=65536,
        batchByteSize=134217728,
        dryRun=False,
        writeMode="insert",
    )
    reader = side("mysqlreader", "mysql", db.server.port, "t", username="root")
    document = {"job": {"setting": {"speed": {"channel": 1}}}}
    document["job"]["content"] = [{"reader": reader, "writer": writer}]
    for _ in range(2):
        assert "UInt8 would change" in job.call("run", save(job.home, document)).log
        assert target.sql("SELECT * FROM DB.copy") == [(1, "a", "2024-07-01 08:00:00", 7)]
    follows = ("--mode", "initial", "--until-caught-up", "--name", db.name)
    assert "has the engine MergeTree" in job.call("run", "job.json", *follows, code=2).log
    writer["parameter"]["connection"][0]["jdbcUrl"] = "jdbc:clickhouse://127.0.0.1:1?ssl=true"
    converted = convert(job.home, document)[0]
    assert converted["sink"]["url"] == "clickhouse://default@127.0.0.1:1/default"
    assert converted["sink"]["tls"] == {"mode": "verify-identity"}


@pytest.mark.tls
def test_logins_over_https(db, job, target, tmp_path):
    dirty.create(db)
    make_certificate(tmp_path, "ca")
    make_certificate(tmp_path, "server", *SIGNED, "-addext", "subjectAltName=DNS:elsewhere")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    login = "Basic " + base64.b64encode(b"loader:s3:cr/et").decode()
    refusal = 403, b"Code: 516. DB::Exception: loader: Authentication failed. (version 26.1)"
    with Gateway(target.server, context) as gateway:
        gateway.intercept = lambda _, headers: (
            refusal if headers["Authorization"] != login else None
        )
        job.sink = f"clickhouse://loader@127.0.0.1:{gateway.port}"
        job.settings |= {"sink.tls.mode": "verify-identity", "sink.password": "wrong"}
        assert "Check sink.tls" in job.fails(2)
        job.settings["sink.tls.ca"] = tmp_path / "ca.pem"
        assert "Check sink.tls" in job.fails(2)
        job.settings["sink.tls.mode"] = "verify-ca"
        assert "Authentication failed. Check the user in sink.url" in job.fails(2)
        del job.settings["sink.password"]
        job.settings["sink.passwordCommand"] = '["echo", "s3:cr/et"]'
        assert "cr/et" not in job.run("--set", "log.level=debug").log
