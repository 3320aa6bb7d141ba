"""A write that the target acknowledges but does not keep never counts as written."""

import json

import pytest

pytestmark = pytest.mark.servers("mysql-8.4")
TABLE = "CREATE TABLE t (id INT PRIMARY KEY, v INT)"
RIGHTS = ("SELECT", "INSERT", "UPDATE", "DELETE", "CREATE")


def failures(target):
    lines = map(json.loads, target.command("check", "--json", code=2).stdout.splitlines())
    return " ".join(line["message"] for line in lines if line.get("level") == "fail")


def follow(job):
    running = job.start()
    running.logs("following")
    job.await_phase(running, "streaming")
    return running


DEFECTS = [
    ("postgresql", "ALTER TABLE t SET UNLOGGED", "SET LOGGED", "ALTER TABLE t SET LOGGED"),
    (
        "postgresql",
        "CREATE RULE keep AS ON DELETE TO t DO INSTEAD NOTHING",
        "DROP RULE keep",
        "DROP RULE keep ON t",
    ),
    ("mysql-8.4", "ALTER TABLE t ENGINE = BLACKHOLE", "BLACKHOLE", "ALTER TABLE t ENGINE = InnoDB"),
    ("mariadb", "ALTER TABLE t ENGINE = MEMORY", "MEMORY", "ALTER TABLE t ENGINE = InnoDB"),
]


@pytest.mark.threads
@pytest.mark.targets()
@pytest.mark.parametrize("into, spoil, message, mend", DEFECTS)
def test_a_table_that_loses_rows_stops_a_job_and_is_refused(db, job, target, spoil, message, mend):
    db.sql(f"{TABLE}; INSERT INTO t VALUES (1, 1), (2, 2)")
    running = follow(job)
    target.sql(spoil)
    db.sql("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (3, 3)")
    running.finish(2)
    assert message in running.log and job.status()["records"]["written"] == 2
    assert message in failures(target) and message in job.fails(2)
    target.sql(mend)
    job.command("resnapshot", "--tables", "*.t")
    job.run()
    target.assert_equal()


@pytest.mark.targets("postgresql")
def test_row_security_that_comes_after_the_load_loses_no_delete(db, job, target):
    db.sql(f"{TABLE}; INSERT INTO t SELECT n, n FROM {db.numbers(20)}")
    target.sql(TABLE)
    job.sink = target.user(*RIGHTS)
    running = follow(job)
    target.sql("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    db.sql("DELETE FROM t WHERE id <= 10")
    running.finish(2)
    assert "BYPASSRLS" in running.log and "BYPASSRLS" in failures(target)
    assert b"row-level security" in target.command("verify", code=2).stderr
    target.sql(f"ALTER ROLE u{target.home} BYPASSRLS")
    job.run()
    target.assert_equal()


@pytest.mark.targets("postgresql")
def test_an_unlogged_partition_is_refused_before_any_row(db, job, target):
    db.sql(f"{TABLE}; INSERT INTO t VALUES (1, 1)")
    target.sql(f"""{TABLE} PARTITION BY RANGE (id);
        CREATE TABLE mid PARTITION OF t DEFAULT PARTITION BY RANGE (id);
        CREATE UNLOGGED TABLE leaf PARTITION OF mid DEFAULT""")
    assert ".leaf SET LOGGED" in failures(target) and ".leaf SET LOGGED" in job.fails(2)
    assert target.sql("SELECT * FROM t") == []


def test_a_view_in_a_tables_place_is_refused(db, job, target):
    db.sql(TABLE)
    job.run()
    target.sql("ALTER TABLE t RENAME TO u; CREATE VIEW t AS SELECT * FROM u WHERE id > 5")
    assert "is no table" in job.fails(2)


def test_a_state_table_that_is_less_durable_than_the_rows_is_refused(db, job, target):
    db.sql(TABLE)
    job.settings["sink.stateSchema"] = target.home
    job.run()
    change = "SET UNLOGGED"
    if not target.is_postgresql:  # MyISAM takes no key of the usual length
        target.sql("ALTER TABLE _tailrace_state MODIFY name VARBINARY(500)")
        change = "ENGINE = MyISAM ROW_FORMAT = DEFAULT"
    target.sql(f"ALTER TABLE _tailrace_state {change}")
    assert "the job's state" in failures(target) and "ALTER TABLE" in job.fails(2)


SKIP = """CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF COALESCE(NEW.v, OLD.v) = 13 THEN RETURN NULL; END IF; RETURN COALESCE(NEW, OLD); END $$;
    CREATE TRIGGER skip BEFORE INSERT OR UPDATE OR DELETE ON t
        FOR EACH ROW EXECUTE FUNCTION skip()"""


@pytest.mark.targets("postgresql")
@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_each_row_that_a_trigger_skips_is_dirty(db, job, target, key):
    db.sql(f"CREATE TABLE t (id INT {key}, v INT)")
    db.sql("INSERT INTO t VALUES (1, 13), (2, 2), (3, 3), (4, 4), (5, 5)")
    job.run()
    target.sql(SKIP)
    db.sql("""DELETE FROM t WHERE id <= 2; INSERT INTO t VALUES (6, 13), (7, 7);
        UPDATE t SET v = 13 WHERE id = 3; UPDATE t SET v = 40 WHERE id = 4""")
    assert "skipped the change" in job.fails(4)
    assert target.value("SELECT COUNT(*) FROM t") == 5
    job.run("--set", "errorLimit.record=9", code=3)
    assert job.status()["records"]["dirty"] == 3
    kept = [(1, 13), *[(3, 3)] * bool(key), (4, 40), (5, 5), (7, 7)]
    assert target.sql("SELECT * FROM t ORDER BY id") == kept


@pytest.mark.targets("postgresql")
def test_a_trigger_that_keeps_rows_from_a_recopy_stops_it(db, job, target):
    db.sql(f"{TABLE}; INSERT INTO t VALUES (1, 1)")
    job.run()
    target.sql(f"INSERT INTO t VALUES (2, 13); {SKIP}")
    job.command("resnapshot", "--tables", "*.t")
    assert "skipped rows" in job.fails(1)


@pytest.mark.targets("postgresql")
def test_a_short_count_is_no_fault_if_the_rows_are_there(db, job, target):
    tables = f"{TABLE}; CREATE TABLE pairs (a INT, b INT, PRIMARY KEY (a, b));"
    tables += "CREATE TABLE routed (id INT, note TEXT)"
    db.sql(f"{tables}; INSERT INTO t VALUES (1, NULL); INSERT INTO pairs VALUES (1, 2)")
    target.sql(f"""{tables}; INSERT INTO t VALUES (1, NULL); INSERT INTO pairs VALUES (1, 2);
        CREATE TRIGGER same BEFORE UPDATE ON t
            FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
        CREATE TABLE child () INHERITS (routed);
        CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN INSERT INTO {target.home}.child VALUES (NEW.*); RETURN NULL; END $$;
        CREATE TRIGGER route BEFORE INSERT ON routed FOR EACH ROW EXECUTE FUNCTION route()""")
    db.sql("INSERT INTO routed VALUES (1, 'a\\t''b'), (2, NULL)")
    job.run()
    target.assert_equal()


def test_a_delete_of_a_row_that_was_never_copied_is_no_fault(db, job, target):
    db.sql(f"{TABLE}; CREATE TABLE k (id INT, v INT)")
    db.sql("INSERT INTO t VALUES (1, 1), (2, 2); INSERT INTO k SELECT * FROM t")
    job.settings["mode"] = "tail"
    job.run()
    db.sql("DELETE FROM t WHERE id = 1; DELETE FROM k WHERE id = 1")
    db.sql("UPDATE t SET v = 5; UPDATE k SET v = 5")
    job.run()
    target.assert_equal()


def routes(db, **route):
    return json.dumps([{"tables": [f"{db.name}.k"], **route}])


@pytest.mark.parametrize("has_column", [False, True])
def test_a_keyless_table_that_gains_a_column_by_its_route_loses_no_change(
    db, job, target, has_column
):
    table = "CREATE TABLE k (a INT, b INT)"
    db.sql(f"{table}; INSERT INTO k VALUES (1, 1), (2, 2)")
    if has_column:
        target.sql(table)
    job.settings["repair"] = "manual"
    job.run("--set", "routes=" + routes(db, excludeColumns=["b"]))
    db.sql("INSERT INTO k VALUES (3, 3), (4, 4); DELETE FROM k WHERE a = 4")
    job.run(code=6)
    assert b"lack the values of the column b" in target.command("check").stdout
    db.sql("UPDATE k SET a = 10 WHERE a = 1; DELETE FROM k WHERE a = 2")
    assert "resnapshot" in job.fails(1)
    assert target.sql("SELECT a FROM k ORDER BY a") == [(1,), (2,), (3,)]
    job.command("resnapshot", "--tables", "*.k")
    job.run()
    target.assert_equal()
    assert b"lack the values" not in target.command("check").stdout


@pytest.mark.targets("postgresql")
def test_merged_keyless_tables_that_gain_a_column_must_all_be_copied_again(db, job, target):
    for name in ("k1", "k2"):
        db.sql(f"CREATE TABLE {name} (a INT, b INT); INSERT INTO {name} VALUES (1, 1), (2, 2)")
    route = {"tables": [f"{db.name}.k*"], "to": f"{db.name}.k", "addColumns": {"shard": "{table}"}}
    job.settings["repair"] = "manual"
    job.run("--set", "routes=" + json.dumps([route | {"excludeColumns": ["b"]}]))
    whole = ("--set", "routes=" + json.dumps([route]))
    job.command("resnapshot", "--tables", "*.k1")
    job.run(*whole, code=6)
    db.sql("DELETE FROM k2 WHERE a = 2")
    assert "resnapshot" in job.fails(1, *whole)
    job.command("resnapshot", "--tables", "*.k*")
    job.run(*whole)
    rows = target.sql("SELECT shard, a, b FROM k ORDER BY 1, 2")
    assert rows == [("k1", 1, 1), ("k1", 2, 2), ("k2", 1, 1)]
    assert b"lack the values" not in target.command("check", *whole).stdout


@pytest.mark.targets("postgresql")
def test_a_keyless_table_whose_transforms_change_loses_no_change(db, job, target):
    db.sql("CREATE TABLE k (s VARCHAR(9)); INSERT INTO k VALUES ('abc')")
    job.run()
    db.sql("DELETE FROM k")
    mask = [{"tables": [f"{db.name}.k"], "column": "s", "mask": "redact"}]
    job.settings["repair"] = "manual"
    assert "other transforms" in job.fails(1, "--set", f"transforms={json.dumps(mask)}")


@pytest.mark.targets("postgresql")
def test_a_table_that_gains_its_key_by_its_route_is_not_doubled(db, job, target):
    db.sql("CREATE TABLE k (id INT PRIMARY KEY, v INT); INSERT INTO k VALUES (1, 1)")
    job.run("--set", "routes=" + routes(db, excludeColumns=["id"]))
    db.sql("UPDATE k SET v = 2")
    assert "now has a key" in job.fails(1, "--set", "repair=manual")
    job.command("resnapshot", "--tables", "*.k")
    job.run()
    target.assert_equal()


def test_ddl_on_a_keyless_table_is_no_change_of_its_route(db, job, target):
    db.sql("CREATE TABLE k (a INT, b INT); INSERT INTO k VALUES (1, 1), (2, 2), (3, 3)")
    job.run()
    target.sql("DELETE FROM k WHERE a < 3")
    db.sql("ALTER TABLE k ADD c INT DEFAULT 7, RENAME COLUMN b TO d; DELETE FROM k WHERE a = 1")
    job.run()
    db.sql("RENAME TABLE k TO l; DELETE FROM l WHERE a = 2")
    job.run()
    target.assert_equal()


@pytest.mark.targets("postgresql")
def test_publishing_fails_if_a_trigger_skips_a_row(db, job, target):
    db.sql(f"{TABLE}; INSERT INTO t VALUES (1, 1), (2, 13)")
    target.sql(f"{TABLE}; INSERT INTO t VALUES (9, 9); {SKIP}")
    job.settings |= {"mode": "snapshot", "sink.publish": "atomic"}
    assert "skipped rows" in job.fails(1)
    assert target.sql("SELECT * FROM t") == [(9, 9)]


@pytest.mark.targets("postgresql")
def test_a_keyless_delete_tells_apart_values_that_the_targets_type_calls_equal(db, job, target):
    db.sql("CREATE TABLE k (s VARCHAR(9)); INSERT INTO k VALUES ('{1.0}'), ('{1.00}')")
    target.sql("CREATE TABLE k (s numeric[])")
    job.run()
    db.sql("DELETE FROM k WHERE s = '{1.00}'")
    job.run()
    assert target.sql("SELECT s::text FROM k") == [("{1.0}",)]


@pytest.mark.threads
@pytest.mark.targets("postgresql")
def test_a_table_that_a_busy_writer_has_not_inspected_is_inspected_later(db, job, target):
    names = [f"t{n}" for n in range(60)]
    db.sql(";".join(f"CREATE TABLE {name} (id INT PRIMARY KEY)" for name in names))
    running = follow(job)
    db.sql(f"BEGIN; {';'.join(f'INSERT INTO {name} VALUES (1)' for name in names)}; COMMIT")
    running.until(lambda: job.status()["records"]["written"] == len(names))
    target.sql("ALTER TABLE t0 SET UNLOGGED")
    db.sql("INSERT INTO t0 VALUES (2)")
    running.finish(2)
    assert "SET LOGGED" in running.log
