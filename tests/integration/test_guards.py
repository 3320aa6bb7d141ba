"""A guard trips when its limit is exceeded, and before any row of that transaction is delivered."""

import json
import time

import pytest
from harness import dirty
from harness.job import only_error, tailrace
from harness.oracle import assert_no_repeats, assert_replays_to_source
from harness.pools import Scheduler, alerts, create, delivered, frozen, guard, pools

one_server = pytest.mark.servers("mysql-8.4")


@pytest.fixture
def tables(db):
    create(db, "t", "other")


def thaw_and_compare(job, *options):
    job.command("thaw", "--deliver")
    job.run(*options)
    assert frozen(job) == [] and "held" not in dirty.counts(job)
    assert_no_repeats(job.events())
    assert_replays_to_source(job.events(), job.db)


@one_server
@pytest.mark.threads
def test_a_migration_of_many_tables_costs_no_restart_and_one_thaw(db, job):
    tenants = [f"t{number:02}" for number in range(20)]
    create(db, *tenants, rows=5)
    db.sql("ALTER TABLE t19 DROP PRIMARY KEY")
    guard(job, {"tables": ["*.*"], "maxUpdatedRows": 3})
    running = job.start()
    running.logs("following")
    for table in tenants:
        db.sql(f"UPDATE {table} SET v = 0; ALTER TABLE {table} ADD w INT")
    running.until(lambda: frozen(job) == tenants)
    assert running.log.count("following") == 1 and len(pools(job)) == len(tenants)
    assert "or give --all" in only_error(job.command("thaw", "--deliver", code=2))

    # The source has to learn of the freeze before it repairs a table.
    db.sql("ALTER TABLE t00 MODIFY v DECIMAL(4,1)")
    db.sql("ALTER TABLE t00 MODIFY v TINYINT")
    running.logs("t00 stays stale")
    assert "nothing is thawed" in only_error(job.command("thaw", "--all", "--net", code=2))
    assert {delivered(job, table) for table in tenants} == {""}
    thawed = json.loads(job.command("thaw", "--all", "--deliver", "--json").stdout)
    assert thawed == {"ids": list(range(1, len(tenants) + 1))}
    running.until(lambda: not frozen(job) and not job.stale())
    running.stop()
    assert running.log.count("following") <= 5
    assert {delivered(job, table) for table in tenants[1:]} == {"u" * 5}
    assert_no_repeats(job.events())


@pytest.mark.smoke
@pytest.mark.parametrize(
    ("rule", "statement", "op"),
    [("maxDeletedRows", "DELETE FROM t", "d"), ("maxUpdatedRows", "UPDATE t SET v = v + 1", "u")],
)
def test_a_limit_trips_only_when_it_is_exceeded(db, job, tables, rule, statement, op):
    guard(job, {rule: 10})
    job.run()
    db.sql(f"{statement} LIMIT 10; {statement} LIMIT 10")
    start = db.position()
    db.sql(f"""BEGIN; INSERT INTO other VALUES (1000, 0); INSERT INTO t VALUES (1000, 0);
        {statement} LIMIT 6; {statement} LIMIT 5; INSERT INTO other VALUES (1001, 0); COMMIT;
        INSERT INTO t VALUES (1001, 0); DELETE FROM other WHERE id < 50""")
    job.run(code=5)
    assert delivered(job, "t") == op * 20 and delivered(job, "other") == "cc" + "d" * 49
    assert frozen(job) == ["t"] and dirty.counts(job)["held"] == 13
    status = job.status()
    assert status["phase"] == "finished" and db.binlog_end().items() <= status["position"].items()
    [alert] = alerts(job)
    assert alert["trips"] == [{"table": f"{db.name}.t", "rule": rule, "limit": 10, "rows": 11}]
    assert (alert["event"], alert["action"], alert["pool"]) == ("guard", "freeze", 1)
    assert alert["transaction"] == start and alert["message"] == pools(job)[0]["reason"]
    thaw_and_compare(job)
    assert len(alerts(job)) == 1


@pytest.mark.threads
@pytest.mark.parametrize("compresses", [False, True])
def test_no_row_of_a_huge_transaction_gets_out(db, job, compresses):
    db.sql(f"""CREATE TABLE t (id INT PRIMARY KEY, pad VARCHAR(300));
        INSERT INTO t SELECT n, REPEAT(MD5(n), 8) FROM {db.numbers(20000)}""")
    guard(job, {"maxDeletedRows": 19998})
    running = job.start()
    job.await_caught_up(running)
    if compresses and not db.mariadb:
        db.sql("SET binlog_transaction_compression = ON")
    db.sql("BEGIN; UPDATE t SET pad = REVERSE(pad); DELETE FROM t WHERE id > 1; COMMIT")
    running.until(lambda: job.status()["records"]["held"] == 39999)
    assert delivered(job, "t") == ""
    running.stop()
    thaw_and_compare(job)


@one_server
def test_a_huge_transaction_within_its_limit_is_counted_once(db, job):
    create(db, "t", rows=30000)
    guard(job, {"maxDeletedRows": 25000, "windowSeconds": 3600})
    job.run()
    db.sql("DELETE FROM t LIMIT 24999")
    running = job.start("--set", "speed.record=5000")
    running.until(lambda: "d" in job.ops())
    running.stop()
    db.sql("DELETE FROM t LIMIT 1")
    job.run()
    db.sql("DELETE FROM t LIMIT 1")
    job.run(code=5)
    assert alerts(job)[0]["trips"][0]["rows"] == 25001


def test_what_is_rolled_back_does_not_count(db, job, tables):
    db.sql("CREATE TABLE plain (n INT) ENGINE=MyISAM")
    guard(job, {"maxDeletedRows": 10})
    job.run()
    db.sql("""BEGIN; DELETE FROM t LIMIT 10; SAVEPOINT s; INSERT INTO plain VALUES (1);
        DELETE FROM t; ROLLBACK TO s; COMMIT;
        XA START 'x'; DELETE FROM t; XA END 'x'; XA PREPARE 'x'; XA ROLLBACK 'x'""")
    job.run()
    db.sql("XA START 'y'; DELETE FROM t; XA END 'y'; XA PREPARE 'y'; XA COMMIT 'y'")
    job.run(code=5)
    assert delivered(job, "t") == "d" * 10
    thaw_and_compare(job)


@one_server
def test_a_new_key_counts_as_an_update(db, job, tables):
    guard(job, {"maxDeletedRows": 5, "maxUpdatedRows": 50})
    job.run()
    db.sql("UPDATE t SET id = -id WHERE id <= 50")
    job.run()
    db.sql("UPDATE t SET id = -id WHERE id > 149")
    job.run(code=5)
    assert [trip["rule"] for trip in alerts(job)[0]["trips"]] == ["maxUpdatedRows"]


@pytest.mark.servers("mariadb")
def test_a_window_slides_by_the_sources_time_and_outlasts_a_run(db, job, tables):
    guard(job, {"maxDeletedRows": 10, "windowSeconds": 600})
    job.run()
    now = int(time.time())
    for second, rows, code in [(0, 6, 0), (300, 4, 0), (620, 6, 0), (890, 1, 5)]:
        db.sql(f"SET timestamp = {now + second}; DELETE FROM t LIMIT {rows}")
        job.run(code=code)
    assert delivered(job, "t") == "d" * 16
    assert "11 rows are deleted within 600 s" in alerts(job)[0]["message"]
    thaw_and_compare(job)
    db.sql("DELETE FROM t LIMIT 10")
    job.run()


@one_server
@pytest.mark.parametrize("mode", ["initial", "tail"])
def test_a_row_count_swings_over_a_window(db, job, tables, mode):
    guard(job, {"maxRowCountChange": 0.25, "windowSeconds": 3600})
    job.settings["mode"] = mode
    job.run()
    db.sql("DELETE FROM t LIMIT 45; INSERT INTO t VALUES (999, 0); DELETE FROM t LIMIT 6")
    job.run()
    db.sql("DELETE FROM t LIMIT 1")
    job.run(code=5)
    assert [(t["rows"], t["among"]) for a in alerts(job) for t in a["trips"]] == [(-51, 200)]


@one_server
def test_a_row_count_swings_against_the_previous_snapshot(db, job, tables):
    guard(job, {"maxRowCountChange": 0.1})
    nightly = ("--mode", "snapshot")
    job.run(*nightly)
    db.sql("DELETE FROM t LIMIT 20")
    job.run(*nightly)
    db.sql(f"INSERT INTO t SELECT 1000 + n, 0 FROM {db.numbers(19)}")
    job.run(*nightly, code=5)
    assert {event["source"]["table"] for event in job.events()} == {"other"}
    assert "its 180 rows grow by 19 since the last snapshot" in alerts(job)[0]["message"]
    db.sql("DELETE FROM t WHERE id = 1001")
    job.run(*nightly, code=5)
    assert dirty.counts(job) == {"read": 398, "written": 200, "held": 198} and len(pools(job)) == 1
    thaw_and_compare(job, *nightly)
    job.run(*nightly)
    assert dirty.counts(job) == {"read": 398, "written": 398}


@pytest.mark.servers("mysql-8.4")
@pytest.mark.targets("postgresql")
@pytest.mark.parametrize(
    ("setting", "ending", "rows"),
    [
        ('sink.preSql=["TRUNCATE TABLE @table"]', "thaw --deliver", 150),
        ("sink.publish=atomic", "thaw --resnapshot", 150),
        ("sink.publish=atomic", "pool abandon --discard", 200),
        ("sink.writeMode=upsert", "pool abandon --deliver", 150),
    ],
)
def test_a_load_that_would_empty_a_frozen_table_waits(
    db, job, tables, target, setting, ending, rows
):
    db.sql("ALTER TABLE t DROP PRIMARY KEY")
    guard(job, {"maxRowCountChange": 0.1})
    scheduler = Scheduler(job, {"report": ["t"]})
    nightly = ("--mode", "snapshot", "--set", setting)
    job.run(*nightly)
    db.sql("DELETE FROM t LIMIT 50")
    for _ in range(2):
        assert "no table is loaded until" in job.run(*nightly, code=5).log
        assert target.value("SELECT COUNT(*) FROM t") == 200
    assert "does not follow the binlog" in only_error(job.command("thaw", "--net", code=2))
    job.command(*ending.split())
    job.run(*nightly)
    assert target.value("SELECT COUNT(*) FROM t") == rows and len(pools(job)) == 1
    assert scheduler.calls("resume") == ["report"]
    job.run(*nightly, code=5 if rows == 200 else 0)


@one_server
def test_a_guard_says_that_its_column_is_gone(db, job, tables):
    guard(job, {"maxNullShare": {"v": 0.1}})
    job.run()
    db.sql("ALTER TABLE t CHANGE v w INT; UPDATE t SET w = NULL")
    assert "has no column v, which so is not judged" in job.run().log


@one_server
def test_a_share_of_nulls(db, job, tables):
    guard(job, {"maxNullShare": {"V": 0.1}})
    job.run()
    db.sql("UPDATE t SET v = NULL WHERE id > 190; UPDATE t SET v = IF(id > 180, NULL, 0)")
    db.sql("UPDATE t SET v = 1; UPDATE t SET v = IF(id > 180, NULL, 2)")
    job.run()
    db.sql(f"INSERT INTO t SELECT 1000 + n, IF(n > 11, n, NULL) FROM {db.numbers(100)}")
    job.run(code=5)
    assert "V is NULL in 11 of 100 rows in one transaction" in alerts(job)[0]["message"]


@one_server
def test_a_share_of_nulls_holds_a_copy_back(db, job, tables):
    db.sql("UPDATE t SET v = NULL LIMIT 21")
    guard(job, {"maxNullShare": {"v": 0.1}})
    job.run(code=5)
    assert dirty.counts(job) == {"read": 400, "written": 200, "held": 200}
    thaw_and_compare(job)


@pytest.mark.parametrize(
    ("rules", "statement"),
    [
        ({"ddl": ["drop"]}, "DROP TABLE other, t"),
        ({"ddl": ["drop"]}, "RENAME TABLE t TO old; CREATE TABLE t LIKE old; DROP TABLE old"),
        ({"ddl": ["dropColumn"]}, "ALTER TABLE t DROP v, ADD w INT"),
        ({"maxDeletedRows": 199}, "TRUNCATE t"),
    ],
)
def test_statements(db, job, tables, rules, statement):
    guard(job, rules)
    job.run()
    db.sql("ALTER TABLE t CHANGE v u INT; ALTER TABLE t CHANGE u v INT FIRST; TRUNCATE other")
    job.run()
    db.sql(statement)
    job.run(code=5)
    assert delivered(job, "t") == "" and frozen(job) == ["t"]
    job.command("thaw", "--resnapshot")
    job.run()
    assert "held" not in dirty.counts(job)
    assert_replays_to_source(job.events(), db)


@pytest.mark.servers("mysql-8.4")
def test_a_target_keeps_its_table_until_the_thaw(db, job, tables, target):
    guard(job, {"tables": ["*.*"], "ddl": ["truncate", "dropColumn"]})
    job.run()
    db.sql("INSERT INTO t VALUES (0, 0); TRUNCATE t; INSERT INTO t VALUES (7, 7)")
    db.sql("ALTER TABLE other DROP v; ALTER TABLE other ADD w INT; UPDATE other SET w = 1")
    job.run(code=5)
    assert target.value("SELECT COUNT(*) FROM t") == 201
    assert (
        target.columns("other") == ["id", "v"] and target.value("SELECT MAX(v) FROM other") == 200
    )
    assert "pools 1, 2" in only_error(job.command("thaw", "--deliver", code=2))
    job.command("thaw", "--pool", "2", "--deliver")
    job.command("thaw", "--deliver")
    job.run()
    target.assert_equal()


@one_server
def test_an_alert_only_reports(db, job, tables):
    guard(job, {"maxDeletedRows": 5, "ddl": ["truncate"], "action": "alert"})
    job.run()
    db.sql("DELETE FROM t LIMIT 6; DELETE FROM t LIMIT 5; DELETE FROM t LIMIT 186; TRUNCATE t")
    assert job.run().log.count("a guard has tripped") == 3
    assert [alert["trips"][0].get("rows") for alert in alerts(job)] == [6, 186, None]
    assert pools(job) == [] and delivered(job, "t") == "d" * 197 + "t"


@one_server
@pytest.mark.parametrize("statement", ["DELETE FROM t", "TRUNCATE t"])
def test_an_alert_is_told_once_though_the_same_change_freezes(db, job, tables, statement):
    only_alert = {"tables": ["*.*"], "maxRowCountChange": 0.5, "action": "alert"}
    guard(job, only_alert, {"maxDeletedRows": 5})
    job.run()
    db.sql(f"BEGIN; DELETE FROM other; {statement}; COMMIT")
    job.run(code=5)
    thaw_and_compare(job)
    told = [(a["action"], t["table"], t["rule"]) for a in alerts(job) for t in a["trips"]]
    assert sorted(told) == [
        ("alert", f"{db.name}.other", "maxRowCountChange"),
        ("freeze", f"{db.name}.t", "maxDeletedRows"),
        ("freeze", f"{db.name}.t", "maxRowCountChange"),
    ]


@one_server
def test_tables_that_trip_together_share_a_pool(db, job, tables):
    guard(job, {"tables": ["*.*"], "maxDeletedRows": 5})
    job.run()
    db.sql("BEGIN; DELETE FROM t LIMIT 3; DELETE FROM other; DELETE FROM t; COMMIT")
    job.run(code=5)
    assert job.changes() == [] and len(pools(job)) == 1 and frozen(job) == ["other", "t"]
    thaw_and_compare(job)
    places = [event["source"]["pos"] for event in job.events() if event["op"] == "d"]
    assert places == sorted(places)


@one_server
def test_the_error_limit_can_freeze(db, job):
    dirty.create(db, "t", "other")
    guard(job)
    dirty.transform(job, {"column": "v", "cast": "integer"})
    dirty.limit(job, record=1, action="freeze")
    job.run()
    dirty.insert(db, range(10), bad=[2, 5, 7])
    dirty.insert(db, range(3), table="other")
    job.run(code=5)
    assert dirty.counts(job) == {"read": 13, "written": 7, "dirty": 1, "held": 5}
    assert job.status()["phase"] == "finished-dirty"
    assert [(a["event"], a["tables"]) for a in alerts(job)] == [("breach", [f"{db.name}.t"])]
    dirty.limit(job, record=2)
    job.command("thaw", "--deliver")
    job.run(code=5)
    assert dirty.counts(job) == {"read": 13, "written": 8, "dirty": 2, "held": 3}
    db.sql("UPDATE t SET v = '1' WHERE v = 'spoilt'")
    job.command("dirty", "replay")
    job.run(code=5)
    assert dirty.ids(job) == [2, 5]
    job.command("thaw", "--resnapshot")
    job.run()
    assert not dirty.counts(job).keys() & {"held", "dirty"}


@pytest.mark.servers("mysql-8.4")
def test_a_load_is_not_published_while_a_table_is_frozen(db, job, target):
    dirty.create(db)
    dirty.insert(db, range(10))
    dirty.transform(job, {"column": "v", "cast": "integer"})
    dirty.limit(job, percentage=0.05, action="freeze")
    nightly = ("--mode", "snapshot", "--set", "sink.publish=atomic")
    job.run(*nightly)
    dirty.insert(db, range(10, 20), bad=[12, 13])
    job.run(*nightly, code=5)
    assert target.value("SELECT COUNT(*) FROM t") == 10
    db.sql("UPDATE t SET v = '1' WHERE v = 'spoilt'")
    job.command("dirty", "replay")
    job.command("thaw", "--deliver")
    job.run(*nightly)
    assert target.value("SELECT COUNT(*) FROM t") == 20


@one_server
def test_breaches_and_failures_are_alerts(db, job):
    dirty.create(db)
    guard(job)
    job.run()
    dirty.insert(db, [1], bad=[1])
    dirty.transform(job, {"column": "v", "cast": "integer"})
    breach = job.fails(4)
    job.source = db.user("USAGE ON *.*").replace("s3cret", "wrong")
    failure = job.fails(2)
    assert [alert["event"] for alert in alerts(job)] == ["breach", "failure"]
    assert alerts(job)[0]["message"] in breach and alerts(job)[1]["message"] in failure
    assert "wrong" not in (job.home / "alerts").read_text()


@one_server
def test_check_warns_of_guards_that_guard_nothing(db, job, tables):
    guard(job, {"tables": ["*.tee"], "ddl": ["drop"]}, {"maxNullShare": {"w": 0.5}})
    report = tailrace("check", *job.arguments()[1:], cwd=job.home).stdout.decode()
    assert "'*.tee' matches none" in report and "has no column w" in report


@one_server
def test_a_bad_guard_is_refused(job):
    guard(job, {"maxDeletedRow": 1})
    assert "maxDeletedRows" in job.fails(2)
