"""The sink clickhouse:// across crashes, rivals and a target that is busy or changed."""

import re
import shutil
import signal
import threading
import time

import pytest
from harness import pools
from harness.clickhouse import Gateway
from harness.job import Job, stale_in, wait_until

pytestmark = [pytest.mark.servers("mysql-8.4"), pytest.mark.targets("clickhouse")]
BUSY = 500, b"Code: 252. DB::Exception: Too many parts (3001). (TOO_MANY_PARTS)"


@pytest.fixture
def gateway(job, target):
    with Gateway(target.server) as made:
        job.sink = made.url
        job.settings["retry.maxDelayMs"] = 1
        yield made


def writes(statement):
    return not statement.startswith(("SELECT", "WITH"))


def inserts_into(gateway, table):
    return [s for s in gateway.statements if re.match(rf"INSERT INTO `\w+`.`{table}` .*Native", s)]


@pytest.mark.threads
@pytest.mark.parametrize("arrives", [False, True])
def test_any_statement_can_be_the_last_before_a_crash(db, job, target, gateway, arrives):
    """Each statement that writes fails once: either it does not arrive, or its answer does not. The
    job then starts again from what the target has, as it would after a kill."""
    db.sql("""CREATE TABLE t (id INT PRIMARY KEY, a INT, b VARCHAR(9));
        INSERT INTO t VALUES (1, 1, 'x'), (2, 2, 'y'), (3, 3, 'z');
        CREATE TABLE log (n INT); INSERT INTO log VALUES (1), (1), (1), (2)""")
    job.run()
    db.sql("""INSERT INTO log VALUES (1), (3); DELETE FROM log WHERE n = 1 LIMIT 2;
        ALTER TABLE t CHANGE a b INT, CHANGE b a VARCHAR(9), MODIFY id BIGINT;
        UPDATE t SET b = 7 WHERE id = 1; ALTER TABLE t CHANGE a c VARCHAR(9), ADD d INT DEFAULT 4;
        DELETE FROM t WHERE id = 2; RENAME TABLE t TO u; UPDATE u SET d = 5 WHERE id = 3;
        CREATE TABLE emptied LIKE u; INSERT INTO emptied SELECT * FROM u; TRUNCATE emptied;
        INSERT INTO emptied (id) VALUES (8)""")
    met = set()

    def is_due(statement):
        """A commit is told from others by the last statement on a table."""
        if not writes(statement):
            return False
        last = next(s for s in reversed(gateway.statements) if writes(s) and "_state`" not in s)
        shape = "_state`" in statement, re.sub(r"_tailrace_copy_\w+|\d{9,}", "", last)
        is_new = shape not in met
        met.add(shape)
        return is_new

    def intercept(statement, _):
        return (503, b"") if not arrives and is_due(statement) else None

    def alter(statement, answer):
        if arrives and is_due(statement):
            raise ConnectionError
        return answer

    gateway.intercept, gateway.alter = intercept, alter
    job.settings["retry.maxAttempts"] = 1000
    log = job.run().log
    assert not stale_in(log) and len(met) > 25
    target.assert_equal()
    met.clear()
    db.sql("SET sql_log_bin = 0; DELETE FROM log LIMIT 1; DELETE FROM u LIMIT 1")
    job.command("resnapshot", "--tables", f"{db.name}.*")
    assert not stale_in(job.run().log)
    target.assert_equal()
    assert sorted(target.tables()) == ["emptied", "log", "u"]


def test_versions_rise_whatever_the_clock_and_the_state_say(db, job, target):
    pools.create(db, "t", rows=3)
    job.run()
    # These versions are those of a job that ran while the clock was a century ahead.
    ahead = "SELECT id, v, __version + 3155760000000000000, __deleted FROM DB.t"
    job.command("reset", "--yes", "--sink", job.sink)
    target.sql(f"INSERT INTO DB.t {ahead}")
    db.sql("UPDATE t SET v = 8; DELETE FROM t WHERE id = 1")
    job.run()
    target.assert_equal()
    shutil.rmtree(job.home / "tailrace.state")
    db.sql("UPDATE t SET v = 9")
    assert "0 copied" in job.run().log
    target.assert_equal()


def test_a_second_process_fences_the_first_whatever_that_is_about_to_send(db, job, target, gateway):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE log (n INT)")
    first = job.start()
    job.await_caught_up(first)
    has_arrived, may_pass = threading.Event(), threading.Event()

    def hold_rows(statement, _):
        if statement.endswith("Native"):
            has_arrived.set()
            may_pass.wait()

    gateway.intercept = hold_rows
    db.sql("BEGIN; INSERT INTO t VALUES (1, 1), (2, 1); INSERT INTO log VALUES (1), (2); COMMIT")
    assert has_arrived.wait(60)
    db.sql("UPDATE t SET v = 2; DELETE FROM t WHERE id = 2; DELETE FROM log WHERE n = 1")
    job.run("--sink", target.url, "--state", "second")
    may_pass.set()
    first.finish(1)
    assert "fenced this one" in first.log
    target.assert_equal()
    other = Job(db, job.home)
    other.sink, other.tables = target.url, f"{db.name}.log"
    assert "--take-over" in other.fails(2, "--name", db.name, "--state", "other")


def test_inserts_are_few_and_wait_for_merges(db, job, target, gateway):
    pools.create(db, "t", rows=1)
    running = job.start()
    job.await_caught_up(running)
    began, before = time.monotonic(), len(inserts_into(gateway, "t"))
    while len(inserts_into(gateway, "t")) < before + 3:
        db.sql("UPDATE t SET v = v + 1")
        time.sleep(0.01)
    assert time.monotonic() - began > 1.5  # a slow machine only lengthens this

    gateway.intercept = lambda statement, _: BUSY if statement.endswith("Native") else None
    db.sql("INSERT INTO t VALUES (2, 2)")
    running.logs("waiting for the target to merge its parts")
    running.stop(number=signal.SIGINT)
    running = job.start()
    running.logs("waiting for the target to merge its parts")
    gateway.intercept = lambda statement, _: None
    job.await_caught_up(running)
    running.stop()
    target.assert_equal()


def test_a_reader_finds_every_row_once_throughout_a_repair(db, job, target, gateway):
    pools.create(db, "t", "retyped", rows=50)
    db.sql("CREATE TABLE log AS SELECT v % 5 AS v FROM t")
    job.run()
    counts = set()

    def look(statement, answer):
        if writes(statement):
            counts.update(target.count(table) for table in ("t", "retyped", "log"))
        return answer

    db.sql(
        "SET sql_log_bin = 0; DELETE FROM t LIMIT 1; DELETE FROM log LIMIT 1; SET sql_log_bin = 1"
    )
    db.sql("ALTER TABLE retyped MODIFY v TIME, ADD at TIMESTAMP DEFAULT NOW()")
    job.command("resnapshot", "--tables", f"{db.name}.t,{db.name}.log")
    gateway.alter = look
    job.run("--set", "sink.batchSize=10", "--set", "snapshot.chunkRows=10")
    assert counts == {49, 50}
    assert target.types("retyped")["v"] == "Nullable(Time64(0))"
    target.assert_equal()


def test_what_the_target_loses_is_copied_again(db, job, target):
    tables = ["dropped", "emptied", "narrowed", "restored", "merged"]
    pools.create(db, *tables, rows=5)
    job.run()
    target.sql("CREATE TABLE DB._backup ENGINE = Log AS SELECT * FROM DB.restored")
    db.sql("DELETE FROM restored LIMIT 1; DELETE FROM merged LIMIT 1")
    job.run()
    for statement in [
        "DROP TABLE DB.dropped",
        "TRUNCATE DB.emptied",
        "ALTER TABLE DB.narrowed DROP COLUMN v",
        "TRUNCATE DB.restored",
        "INSERT INTO DB.restored SELECT * FROM DB._backup",
        "OPTIMIZE TABLE DB.merged FINAL",
        "ALTER TABLE DB.merged ADD COLUMN mine Int8",
    ]:
        target.sql(statement)
    assert stale_in(job.run().log) == set(tables) - {"merged"}
    target.assert_equal()

    running = job.start()
    job.await_caught_up(running)
    target.sql("TRUNCATE DB.emptied")
    db.sql("INSERT INTO emptied VALUES (9, 9)")
    running.logs("emptied is repaired")
    target.sql("DROP TABLE DB.dropped")
    running.logs("dropped is repaired")
    wait_until(lambda: not job.stale())
    running.stop()
    target.assert_equal()


def test_no_repair_deletes_the_rows_of_others(db, job, target):
    pools.create(db, "t", "other", rows=3)
    db.sql("UPDATE other SET id = id + 10")
    job.tables = f"{db.name}.t"
    job.run()
    second = Job(db, job.home)
    second.sink, second.tables = f"{target.url}/{db.name}", f"{db.name}.other"
    second.settings = {"state": "second", "routes": '[{"tables": ["*.other"], "to": "t"}]'}
    assert "already has rows" in second.run().log
    db.sql(
        "CREATE TABLE _new LIKE t; INSERT INTO _new VALUES (1, 7);RENAME TABLE t TO _old, _new TO t"
    )
    job.run(code=6)
    assert job.stale() == ["t"] and target.count("t") == 6


def test_a_broken_view_stops_the_job_and_loses_no_commit(db, job, target):
    pools.create(db, "t", rows=3)
    job.run()
    target.sql("CREATE TABLE DB._sums (v Nullable(Int32)) ENGINE = Log")
    target.sql("CREATE MATERIALIZED VIEW DB._view TO DB._sums AS SELECT v FROM DB.t")
    target.sql("DROP TABLE DB._sums")
    db.sql("UPDATE t SET v = 8")
    for _ in range(2):
        assert "the target has refused what the job has committed" in job.fails(1)
    target.sql("DROP TABLE DB._view")
    assert not stale_in(job.run().log)
    target.assert_equal()


def test_the_job_needs_little_of_its_users_profile_and_grants(db, job, target, gateway):
    pools.create(db, "t", rows=3)
    job.run()
    denied = 403, b"Code: 497. DB::Exception: Not enough privileges. (ACCESS_DENIED)"
    gateway.intercept = lambda statement, _: denied if "skipping_indices" in statement else None
    db.sql("ALTER TABLE t MODIFY id BIGINT")
    assert "without any index of yours" in job.run().log
    assert all("final=0" in path for path in gateway.paths if "query=INSERT" not in path)
    target.assert_equal()
