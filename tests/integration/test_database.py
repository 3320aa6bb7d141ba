"""Rows into MySQL and PostgreSQL: once each, whatever the order of changes and the faults."""

import shutil

import pytest
from harness.job import only_error, tailrace
from harness.proxy import Proxy
from harness.traffic import KEYS, Traffic, create_table

pytestmark = pytest.mark.servers("mysql-8.4")
TABLES = [*KEYS, "keyless"]


@pytest.mark.smoke
@pytest.mark.threads
@pytest.mark.targets("mysql-8.4", "mariadb", "postgresql")
def test_a_copy_and_a_tail_under_traffic_and_kills(db, job, target):
    for table in TABLES:
        create_table(db, table, 1500)
    job.settings |= {"snapshot.chunkRows": 200, "sink.batchSize": 100}
    with Traffic(db, TABLES, 1500, pause_s=0.02) as traffic:
        for _ in range(2):
            running = job.start("--set", "speed.record=3000")
            job.await_rows(running, 200)
            running.kill()
            shutil.rmtree(job.home / "tailrace.state")
        running = job.start()
        running.logs("following")
        job.await_phase(running, "streaming")
        traffic.await_commits(50)
        assert target.verify() == []
        running.kill()
    job.run()
    target.assert_equal()


def test_a_stop_saves_all_and_the_counts_are_of_rows(db, job, target):
    create_table(db, "t", 50)
    db.sql("CREATE TABLE nothing (id INT PRIMARY KEY)")
    running = job.start()
    running.logs("following")
    db.sql("UPDATE t SET v = 1 LIMIT 5; ALTER TABLE t ADD w INT; DELETE FROM t LIMIT 2")
    running.until(lambda: job.status()["records"]["written"] == 57)
    running.stop()
    target.assert_equal()
    assert job.status()["records"]["read"] == 57


@pytest.mark.targets("mysql-8.4")
def test_a_sink_on_the_source_server_comes_to_rest(db, job, target):
    create_table(db, "t", 5)
    job.tables, job.exclude = f"{db.name}.*,{target.home}.*", f"{target.home}.t"
    target.sql("CREATE TABLE other (id INT PRIMARY KEY)")
    assert "feed its own source" in job.fails(2) and target.tables() == ["other"]
    job.tables, job.exclude = f"{db.name}.*", None
    running = job.start()
    running.logs("following")
    running.until(lambda: job.status()["lagMs"] == 0)
    ends = []
    running.until(lambda: ends.append(db.position()) or ends[-100:] == [ends[-1]] * 100, "rest")


@pytest.mark.parametrize("mode", ["upsert", "insert", "replace"])
def test_foreign_keys_and_second_unique_keys_survive_any_valid_order(db, job, target, mode):
    tables = """
        CREATE TABLE parent (id INT PRIMARY KEY, code INT UNIQUE, boss INT,
                             FOREIGN KEY (boss) REFERENCES parent (id));
        CREATE TABLE child (id INT PRIMARY KEY, parent INT,
                            FOREIGN KEY (parent) REFERENCES parent (id))"""
    db.sql(tables)
    target.sql(tables)
    db.sql("INSERT INTO parent VALUES (9, 90, NULL), (1, 10, 9), (2, 20, 9), (3, 30, NULL)")
    db.sql(f"INSERT INTO child SELECT n, 1 FROM {db.numbers(300)}")
    job.settings["sink.writeMode"] = mode
    job.run()
    db.sql("""BEGIN; UPDATE parent SET code = 0 WHERE id = 1;
        UPDATE parent SET code = 10 WHERE id = 2;
        UPDATE parent SET code = 20 WHERE id = 1; COMMIT;
        DELETE FROM parent WHERE id = 3; INSERT INTO parent VALUES (4, 30, 1);
        UPDATE parent SET id = 5 WHERE id = 4; INSERT INTO child VALUES (1000, 5);
        UPDATE child SET parent = 2 WHERE parent = 1; UPDATE parent SET boss = NULL;
        DELETE FROM parent WHERE id = 1; INSERT INTO parent VALUES (1, 90 + 1, 2);
        UPDATE parent SET code = code + 1000; REPLACE INTO parent VALUES (7, 1090, NULL);
        TRUNCATE child; INSERT INTO child VALUES (1, 7)""")
    job.run()
    target.assert_equal()


@pytest.mark.parametrize("mode", ["upsert", "replace"])
def test_a_row_never_overwrites_another_through_a_second_unique_key(db, job, target, mode):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, code INT); INSERT INTO t VALUES (1, 1), (2, 7)")
    target.sql("CREATE TABLE t (id INT PRIMARY KEY, code INT UNIQUE); INSERT INTO t VALUES (99, 7)")
    job.settings["sink.writeMode"] = mode
    assert '{"id":2}, at the stage write' in job.fails(4)
    assert target.sql("SELECT * FROM t ORDER BY id") == [(1, 1), (99, 7)]


@pytest.mark.parametrize(
    "mode, expected", [("upsert", "kept"), ("replace", "fresh"), ("insert", None)]
)
def test_write_modes_on_a_row_that_is_there(db, job, target, mode, expected):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2)")
    target.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT, own VARCHAR(9) DEFAULT 'fresh')")
    target.sql("INSERT INTO t VALUES (2, 0, 'kept')")
    job.settings["sink.writeMode"] = mode
    if not expected:
        assert '{"id":2}, at the stage write' in job.fails(4)
        return
    job.run()
    db.sql("UPDATE t SET v = v + 1")
    job.run()
    assert target.sql("SELECT * FROM t ORDER BY id") == [(1, 2, "fresh"), (2, 3, expected)]


def test_a_target_without_a_unique_key_gets_each_row_once(db, job, target):
    db.sql(
        "CREATE TABLE t (a INT, b INT, v INT, PRIMARY KEY (a, b)); INSERT INTO t VALUES (1, 1, 1)"
    )
    target.sql("CREATE TABLE t (a INT, b INT, v INT); INSERT INTO t VALUES (1, 1, 0)")
    assert "no unique index" in job.run().log
    db.sql("UPDATE t SET v = 2; INSERT INTO t VALUES (1, 2, 3); UPDATE t SET v = v + 1")
    job.run()
    target.assert_equal()


def test_of_equal_rows_without_a_key_just_the_one_is_changed(db, job, target):
    db.sql("CREATE TABLE t (s VARCHAR(9), f FLOAT, j JSON, n INT)")
    db.sql("""INSERT INTO t VALUES ('a', 0.1, '[1]', NULL), ('a', 0.1, '[1]', NULL),
        ('A', 0.1, '[1]', NULL), ('a', 0.1, '[2]', NULL), ('á', 0.1, '[1]', NULL)""")
    job.run()
    db.sql("""DELETE FROM t WHERE HEX(s) = '41'; UPDATE t SET n = 1 WHERE HEX(s) = '61' LIMIT 1;
        INSERT INTO t VALUES ('b', 1, '0', 1); DELETE FROM t WHERE s = 'b'; UPDATE t SET f = 2""")
    job.run()
    target.assert_equal()


def test_a_partial_image_updates_its_columns_and_stops_at_a_partial_insert(db, job, target):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT, w INT DEFAULT 5)")
    db.sql("INSERT INTO t VALUES (1, 1, 1), (2, 2, 2)")
    job.run()
    db.sql("SET binlog_row_image = MINIMAL; UPDATE t SET v = 7; DELETE FROM t WHERE id = 2")
    job.run()
    target.assert_equal()
    db.sql("INSERT INTO t (id) VALUES (3)")
    assert "binlog_row_image" in job.fails(1)


UNFIT = [
    ("VARCHAR(9)", "'abcd'", "VARCHAR(3)"),
    ("VARCHAR(9)", "'ab  '", "VARCHAR(3)"),
    ("VARCHAR(9)", "'a '", "CHAR(5)"),
    ("DECIMAL(9, 3)", "1.005", "DECIMAL(9, 2)"),
    ("DECIMAL(9, 2)", "1234.5", "DECIMAL(4, 2)"),
    ("DECIMAL(9, 2)", "1.5", "INT"),
    ("INT", "70000", "SMALLINT"),
    ("BIGINT", "9007199254740993", "DOUBLE PRECISION"),
    ("DOUBLE", "0.123456789", "FLOAT(20)"),
    ("DATETIME(6)", "'2024-01-01 00:00:00.000500'", "TIMESTAMP(3) NULL"),
    ("DATETIME", "'2024-01-01 12:00:00'", "DATE"),
    ("TIME(1)", "'01:02:03.5'", "TIME(0)"),
    ("INT", "NULL", "INT NOT NULL"),
    ("INT", "13", "INT CHECK (v <> 13)"),
]
FITTING = {"DATETIME": "'2024-01-01'", "TIME": "'01:02:03'"}


@pytest.mark.targets("mysql-8.4", "mariadb", "postgresql")
def test_a_value_that_does_not_fit_is_rejected_by_its_key_and_never_clipped(db, job, target):
    for number, (kind, value, slot) in enumerate(UNFIT):
        table, fits = f"t{number}", FITTING.get(kind.split("(")[0], "1")
        db.sql(f"CREATE TABLE {table} (id INT PRIMARY KEY, v {kind})")
        db.sql(f"INSERT INTO {table} SELECT n, {fits} FROM {db.numbers(40)}")
        target.sql(f"CREATE TABLE {table} (id INT PRIMARY KEY, v {slot})")
        job.tables = f"{db.name}.{table}"
        job.settings |= {"name": db.name + table, "state": table}
        job.run()
        before = target.sql(f"SELECT * FROM {table} ORDER BY id")
        db.sql(f"UPDATE {table} SET id = id + 100, v = IF(id = 127, {value}, v)")
        assert '{"id":127}, at the stage write' in job.fails(4), (kind, value, slot)
        moved = [(n + 100, v) for n, v in before[:26]]
        assert len(before) == 40
        assert target.sql(f"SELECT * FROM {table} ORDER BY id") == before[26:] + moved


@pytest.mark.servers("mysql-8.4")
@pytest.mark.targets("mysql-8.4")
def test_a_partial_update_is_never_clipped_either(db, job, target):
    """A running job has not seen the last table become narrower, so only the server can tell."""
    for number, (kind, _, slot) in enumerate([*UNFIT, ("DECIMAL(9, 3)", "", "DECIMAL(9, 3)")]):
        fits = FITTING.get(kind.split("(")[0], "1")
        db.sql(f"CREATE TABLE t{number} (id INT PRIMARY KEY, v {kind}, w INT)")
        db.sql(f"INSERT INTO t{number} SELECT n, {fits}, 0 FROM {db.numbers(9)}")
        target.sql(f"CREATE TABLE t{number} (id INT PRIMARY KEY, v {slot}, w INT)")
    last = f"t{len(UNFIT)}"
    job.settings["errorLimit.record"] = 1000
    running = job.start()
    running.logs("following")
    target.sql(f"ALTER TABLE {last} MODIFY v DECIMAL(9, 2)")
    db.sql(f"SET binlog_row_image = MINIMAL; UPDATE {last} SET v = 1.005 WHERE id = 1")
    running.until(lambda: job.status()["records"]["read"] > 9 * (len(UNFIT) + 1))
    db.sql(f"UPDATE {last} SET v = 2.005")
    for number, (_, value, _) in enumerate(UNFIT):
        db.sql(f"UPDATE t{number} SET v = {value} WHERE id = 1")
    count = 10 + len(UNFIT)
    running.until(lambda: job.status()["records"]["read"] == 9 * (len(UNFIT) + 1) + count)
    running.stop()
    assert job.status()["dirty"]["write"] == count
    assert target.sql(f"SELECT DISTINCT v FROM {last}") == [(1,)]


def test_after_a_rejection_the_job_goes_on_once_the_target_is_mended(db, job, target):
    create_table(db, "t", 5000)
    target.sql(
        "CREATE TABLE t (id BIGINT PRIMARY KEY, v INT, pad TEXT, CONSTRAINT c CHECK (id <> 300))"
    )
    job.settings |= {"sink.batchSize": 200, "snapshot.chunkRows": 500}
    assert '{"id":300}, at the stage write' in job.fails(4)
    target.sql("ALTER TABLE t DROP CONSTRAINT c")
    job.run()
    target.assert_equal()
    assert job.status()["records"]["written"] == 5000


@pytest.mark.targets("postgresql")
@pytest.mark.parametrize("setting", ["sink.batchSize=50", "sink.batchByteSize=100000"])
def test_a_transaction_ends_at_either_size_of_a_batch(db, job, target, setting):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, body TEXT)")
    db.sql(f"INSERT INTO t SELECT n, REPEAT('x', 2000) FROM {db.numbers(3000)}")
    job.run("--set", setting, "--set", "speed.channel=1")
    sizes = [count for (count,) in target.sql("SELECT COUNT(*) FROM t GROUP BY xmin::text")]
    assert max(sizes) < 150, "50 rows, to within a source batch of 192 KiB"
    target.assert_equal()


def test_channels_write_side_by_side(db, job, target):
    create_table(db, "t", 20000)
    own = "pg_backend_pid()" if target.is_postgresql else "(CONNECTION_ID())"
    target.sql("CREATE TABLE t (id BIGINT PRIMARY KEY, v INT, pad TEXT, writer INT)")
    if target.is_postgresql:
        target.sql(f"ALTER TABLE t ALTER writer SET DEFAULT {own}")
    else:
        target.sql(f"CREATE TRIGGER w BEFORE INSERT ON t FOR EACH ROW SET NEW.writer = {own}")
    job.run("--set", "speed.channel=3", "--set", "sink.batchSize=1000")
    assert target.value("SELECT COUNT(DISTINCT writer) FROM t") in (2, 3)
    target.assert_equal()


def test_a_lost_reply_to_a_commit_repeats_nothing(db, job, target):
    create_table(db, "keyless", 10)
    with Proxy(target.server) as proxy:
        job.sink = target.url.replace(f":{target.server.port}", f":{proxy.port}")
        job.settings |= {"sink.tls.mode": "disabled", "retry.maxDelayMs": 50}
        running = job.start()
        running.logs("following")
        for round_number in range(3):
            proxy.cut_after = b"COMMIT"
            db.sql(f"INSERT INTO keyless VALUES ({round_number}, 0, 'x')")
            running.until(lambda: not proxy.cut_after, "a commit")
            running.until(lambda n=round_number: job.status()["records"]["written"] == 11 + n)
        running.stop()
        assert "retrying" in running.log
        target.assert_equal()


def test_a_second_instance_fences_the_first(db, job, target):
    create_table(db, "keyless", 200)
    first = job.start("--set", "state=first")
    first.logs("following")
    with Traffic(db, ["keyless"], 200, writers=2):
        second = job.start()
        first.finish(1)
    assert "has taken the job" in first.log
    second.stop()
    job.run()
    target.assert_equal()


def test_reset_reaches_the_state_in_the_target(db, job, target):
    create_table(db, "t", 3)
    job.run()
    job.run("--set", "state=mirror")
    tailrace("reset", "--yes", "--name", db.name, "--sink", job.sink, cwd=job.home)
    assert "has been reset or deleted" in job.fails(2, "--set", "state=mirror")
    assert "3 copied" in job.run("--set", "state=other").log


def test_state_of_a_newer_format_is_refused(db, job, target):
    create_table(db, "t", 1)
    job.run()
    table = "_tailrace._tailrace_state" if target.is_postgresql else "_tailrace_state"
    target.sql(
        f"""UPDATE {table} SET value = '{{"version": "2"}}' WHERE job = '{db.name}' AND name =
            'owner'"""
    )
    assert "format version 2" in job.fails(2)


@pytest.mark.targets("mariadb")
def test_a_table_without_transactions_is_never_retried_into_duplicates(db, job, target):
    create_table(db, "keyless", 10)
    target.sql("CREATE TABLE keyless (id BIGINT, v INT CHECK (v < 5), pad TEXT) ENGINE = MyISAM")
    assert "has no transactions" in job.run().log
    db.sql("INSERT INTO keyless VALUES (1, 1, ''), (2, 9, '')")
    job.fails(1)
    assert "would repeat rows" in job.fails(1)
    assert target.value("SELECT COUNT(*) FROM keyless") == 11
    db.sql("DELETE FROM keyless WHERE v = 9")
    job.command("resnapshot", "--tables", "*.keyless")
    job.run()
    target.assert_equal()


def test_odd_names_stay_names(db, job, target):
    name = """`a"b'c``d; --e\\`"""
    db.sql(f"CREATE TABLE {name} ({name} VARCHAR(30) PRIMARY KEY, `%s` TEXT, `Ü` INT)")
    db.sql(
        f"""INSERT INTO {name} VALUES ('\\\\N', '\\\\.\\n\\t''"\\\\', 1), ('''); --', '\\\\N', 2)"""
    )
    job.settings["sink.preSql"] = "DELETE FROM @table WHERE 'x' = '@table'"
    job.run()
    db.sql(
        f"UPDATE {name} SET `Ü` = 3; DELETE FROM {name} LIMIT 1; "
        f"ALTER TABLE {name} RENAME COLUMN `%s` TO `'`"
    )
    job.run()
    target.assert_equal()


def test_a_password_is_neither_logged_nor_stored(db, job, target):
    create_table(db, "t", 1)
    job.sink = target.url.replace("root@", "nobody:hunter2@")
    done = job.run(code=2)
    assert (
        "cannot connect" in only_error(done) and "sink." in done.log and "hunter2" not in done.log
    )
    job.sink = target.user("SELECT", "INSERT", "UPDATE", "DELETE", "CREATE")
    job.run()
    stored = b"".join(path.read_bytes() for path in (job.home / "tailrace.state").iterdir())
    assert b"s3cret" not in stored and b"hunter2" not in stored
    target.assert_equal()


@pytest.mark.targets("mysql-8.4")
def test_the_sinks_tls_verifies_its_own_server(db, job, target, shared_server):
    create_table(db, "t", 2)
    own, other = (
        shared_server(kind).home / "data" / "ca.pem" for kind in ("mysql-8.4", "mysql-8.0")
    )
    assert "sink.tls" in job.fails(2, "--set", f"sink.tls.ca={other}")
    job.run("--set", f"sink.tls.ca={own}")
    target.assert_equal()
