"""What a database sink costs in round trips and in memory, by counts rather than by the clock."""

import re
import subprocess
import time

import pytest
from harness.dirty import counts, ids, limit
from harness.job import PATIENCE_S, environment
from harness.proxy import Proxy

pytestmark = pytest.mark.servers("mysql-8.4")
SPOILT = range(50, 1000, 100)
ROW_MIB = 8
CHANGES = {
    "hot": "UPDATE hot SET v = {v} WHERE id = 1",
    "fresh": "INSERT INTO fresh VALUES ({n}, {v}, 0)",
    "keyless": "UPDATE keyless SET w = {n} + 1 WHERE id = {n} % 300 + 1 LIMIT 1",
    "minimal": "UPDATE minimal SET v = {v} WHERE id = {n} % 500 + 1",
}


def commit(db, statements):
    db.sql(";".join(["BEGIN", *statements, "COMMIT"]))


@pytest.mark.memory
@pytest.mark.targets("mysql-8.4", "mariadb", "postgresql")
def test_a_thousand_changes_take_few_round_trips(db, job, target):
    for table in CHANGES:
        columns = f"id INT {'PRIMARY KEY' * (table != 'keyless')}, v VARCHAR(9), w INT"
        db.sql(f"CREATE TABLE {table} ({columns})")
        target.sql(f"CREATE TABLE {table} ({columns}, CHECK (v <> 'spoilt'))")
    target.sql("ALTER TABLE hot ADD FOREIGN KEY (w) REFERENCES fresh (id)")
    for table in ("hot", "minimal", "keyless", "keyless"):
        db.sql(f"INSERT INTO {table} SELECT n, '', 0 FROM {db.numbers(500)}")
    limit(job, record=100)
    job.settings["sink.tls.mode"] = "disabled"
    with Proxy(target.server) as proxy:
        job.sink = target.url.replace(f":{target.server.port}", f":{proxy.port}")

        def round_trips(*tables, code=3):
            values = ["'spoilt'" if n in SPOILT else n for n in range(1000 // (len(tables) or 1))]
            commit(db, [CHANGES[t].format(n=n, v=v) for n, v in enumerate(values) for t in tables])
            before = proxy.round_trips
            job.run(code=code)
            return proxy.round_trips - before

        job.run()
        target.sql("DELETE FROM minimal WHERE id > 400")
        of_a_start = round_trips(code=0)
        taken = [round_trips("hot"), round_trips("fresh"), round_trips("keyless")]
        db.sql("UPDATE hot SET w = -1 WHERE id = 1")
        taken.append(round_trips("hot", "keyless"))
        db.sql("SET binlog_row_image = MINIMAL")
        taken.append(round_trips("minimal"))
        differences = target.verify(code=1)
    assert max(taken) - of_a_start <= 100, (taken, of_a_start)
    assert ids(job) == sorted([1] * 15 + [*SPOILT, 51, 151, 251, 351])
    assert counts(job)["dirty"] == 29
    missing = [("missing", {"id": n}) for n in [*SPOILT, *range(401, 501)]]
    assert [each for each in differences if each[0] == "missing"] == missing
    assert [key["id"] for kind, key in differences if kind != "missing"] == [51, 151, 251, 351]


@pytest.mark.targets("postgresql")
def test_slow_changes_that_are_sent_together_are_not_taken_for_silence(db, job, target):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0)")
    job.run()
    target.sql("""CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN PERFORM pg_sleep(0.1); RETURN NEW; END $$;
        CREATE TRIGGER nap BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION nap()""")
    commit(db, ["UPDATE t SET v = v + 1"] * 35)
    limit(job, record=1)
    assert "retrying" not in job.run("--set", "sink.timeoutSeconds=3").log
    target.assert_equal()


@pytest.mark.targets("postgresql")
def test_a_start_tries_only_tables_of_a_new_kind_and_shows_a_slow_step(db, job, target):
    for n in range(12):
        db.sql(f"CREATE TABLE t{n} (id INT PRIMARY KEY, v{n} {'DATE' if n == 7 else 'INT'})")
    requests = []

    def delay(data):
        requests.append(data)
        if b'"v0"' in data and b"CREATE TABLE" in data and b"IF NOT" not in data:
            time.sleep(2)

    with Proxy(target.server) as proxy:
        job.sink = target.url.replace(f":{target.server.port}", f":{proxy.port}")
        proxy.on_request = delay
        log = job.run("--set", "sink.tls.mode=disabled").log
    tried = re.findall(rb'CREATE TABLE "\w+"\."(t\d+)"', b"".join(requests))
    assert tried == [b"t0", b"t7"] and len(target.tables()) == 12
    assert "checking the target: 1 of 12 tables" in log and log.count("checking the target:") < 4


def peak_mib(job):
    command = ["/usr/bin/time", "-f", "%M", job.program, *job.arguments("--until-caught-up")]
    done = subprocess.run(
        command, cwd=job.home, env=environment(), capture_output=True, timeout=PATIENCE_S
    )
    assert done.returncode == 0, done.stderr.decode()
    return int(done.stderr.split()[-1]) / 1024


def assert_large_rows_take_little_memory(db, job):
    """Eight rows are copied by as many channels, and then four come in one transaction."""
    job.settings["speed.channel"] = 8
    repeats = (ROW_MIB << 20) // 2 // 256
    values = rf"""REPEAT(UNHEX('{bytes(range(256)).hex()}'), {repeats}),
        REPEAT(RPAD('\\R\t''\n', 256, 'x'), {repeats}), NULL"""
    for n in range(8):
        db.sql(f"CREATE TABLE t{n} (id INT PRIMARY KEY, b LONGBLOB, s LONGTEXT, n INT)")
        db.sql(f"INSERT INTO t{n} VALUES (0, {values})")
    peaks = [peak_mib(job)]
    db.sql("INSERT INTO t0 VALUES (-1, '', '', 0)")
    usual = peak_mib(job)
    db.sql(f"INSERT INTO t0 SELECT n, {values} FROM {db.numbers(4)}")
    peaks.append(peak_mib(job))
    assert max(peaks) <= usual + 6 * ROW_MIB, (peaks, usual)
    assert job.status()["records"]["written"] == 13


def test_large_rows_reach_a_target_in_little_memory(db, job, target):
    assert_large_rows_take_little_memory(db, job)
    for table in ("t0", "t7"):
        digests = f"SELECT id, MD5(b), MD5(s), n FROM {table} ORDER BY id"
        assert target.sql(digests) == list(db.sql(digests))


@pytest.mark.parametrize("form", ["json", "debezium"])
@pytest.mark.servers("mariadb")
def test_large_rows_reach_a_file_in_little_memory(db, job, form):
    job.sink, job.settings["sink.format"] = "file:/dev/null", form
    assert_large_rows_take_little_memory(db, job)
