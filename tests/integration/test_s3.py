"""The s3:// sink, against a real MinIO."""

import contextlib
import csv
import hmac
import io
import itertools
import json
import re
import shutil
import signal
import ssl
import threading
import time
from collections import Counter

import pytest
from harness import dirty, parquet, pools
from harness.certificates import make_certificate
from harness.check import Report
from harness.job import only_error, parse_events, stale_in, wait_until
from harness.oracle import assert_no_repeats, assert_replays_to_source
from harness.s3 import CUT, KEY_ID, SECRET, Bucket, Relay, refusal

pytestmark = pytest.mark.servers("mariadb")
SNAPSHOT = ("--mode", "snapshot")


@pytest.fixture
def bucket(shared_server, job):
    return Bucket(shared_server("minio"), job, "lake/{table}/part.jsonl")


@pytest.fixture
def relay(bucket):
    with contextlib.closing(Relay(bucket)) as made:
        yield made


def create(db, *tables, rows=3):
    for table in tables:
        db.sql(f"CREATE TABLE `{table}` (id INT PRIMARY KEY AUTO_INCREMENT, v TEXT)")
        db.sql(f"INSERT INTO `{table}` (v) SELECT n FROM {db.numbers(rows)}")


def add(db, *tables):
    for table in tables:
        db.sql(f"INSERT INTO `{table}` (v) VALUES ('new')")


def lose_disk(job):
    shutil.rmtree(job.home / "tailrace.state")


def assert_exact(events, db):
    assert_no_repeats(events)
    assert_replays_to_source(events, db)


def kill_at(job, relay, is_wanted, forwards, *options):
    """Kills a run at the first such request. Returns False if the run has ended without one."""
    started = threading.Event()

    def kill(request):
        started.wait()
        if forwards:
            request.forward()
        running.process.kill()
        running.process.wait()
        return CUT

    relay.once(is_wanted, kill)
    running = job.start(*options or ["--until-caught-up"])
    started.set()
    wait_until(lambda: running.process.poll() is not None)
    relay.meddle = lambda request: None
    assert running.process.returncode in (0, -signal.SIGKILL), running.log
    return running.process.returncode != 0


def of_kind(kind, within=""):
    return lambda request: request.kind == kind and within in request.key


@pytest.mark.smoke
def test_objects_are_whole_and_the_job_needs_no_disk(db, job, bucket):
    odd = "a b+c&d=é~*'(?)#:;@,!$<"
    create(db, "t", odd, "2024-01-02")
    db.sql("CREATE TABLE big (id INT PRIMARY KEY, v LONGBLOB)")
    db.sql(f"INSERT INTO big SELECT n, REPEAT(MD5(n), 100000) FROM {db.numbers(4)}")  # two parts
    bucket.aim("la ke/100%+=/{table}/date={date}/part.jsonl")
    assert "its bucket can be written" in Report(job).passes
    assert bucket.all_keys() == bucket.uploads() == []

    job.run()
    add(db, "t", odd)
    create(db, "later")
    lose_disk(job)
    assert "resuming" in job.run().log
    keys = bucket.objects()
    assert sorted(re.sub(r"la ke/100%\+=/|date=[\d-]{10}/", "", key) for key in keys) == [
        "2024-01-02/part_000001.jsonl",
        f"{odd}/part_000001.jsonl",
        f"{odd}/part_000002.jsonl",
        "big/part_000001.jsonl",
        "later/part_000001.jsonl",
        "t/part_000001.jsonl",
        "t/part_000002.jsonl",
    ]
    assert_exact(bucket.events(), db)
    assert bucket.uploads() == []
    assert all(key.startswith("la ke/100%+=/_tailrace.state/") for key in bucket.state_keys())
    assert not (job.home / "tailrace.state" / "staging").exists()
    assert job.status()["records"]["written"] == len(bucket.events())

    other = ("--name", "other", "--state", "other.state")
    assert "belongs to another job, which is named tailrace" in job.fails(2, *other)
    assert "belongs to another job" in Report(job, *other, code=2).failures[0]
    assert "--take-over" in job.fails(2, "--tables", f"{db.name}.t", "--state", "third.state")

    db.sql("DROP TABLE big")
    reset = ("reset", "--yes", "--sink", job.sink, "--set", f"sink.s3.endpoint={bucket.server.url}")
    job.call(*reset)
    assert bucket.objects() == keys
    assert "is there already" in job.fails(2)
    bucket.delete(*(key for key in keys if "/later/" in key))
    job.run("--set", "sink.writeMode=append")
    assert len(bucket.objects()) == len(keys) + 3
    assert [key[-12:] for key in bucket.objects() if "/later/" in key] == ["000002.jsonl"]
    job.command("reset", "--yes")  # which the next run applies
    bucket.put("la ke/100%+=/t/date=2020-01-01/part_000007.jsonl", b"{}\n")
    bucket.put(foreign := "la ke/100%+=/t/date=2020-01-01/part_7.jsonl", b"")
    job.run("--set", "sink.writeMode=truncate")
    assert foreign in bucket.objects()
    bucket.delete(foreign, *(key for key in keys if "/big/" in key))
    assert [key[-12:] for key in bucket.objects() if "/t/" in key] == ["000008.jsonl"]
    assert_exact(bucket.events(), db)


@pytest.mark.threads
def test_a_kill_at_each_request_repeats_nothing(db, job, bucket, relay):
    """A reader takes the objects away after each run, so no later one can look for them."""
    create(db, "t", "u")
    bucket.aim("lake/{table}/part.jsonl.gz")
    taken = {}

    def take():
        for key in bucket.objects():
            assert key not in taken
            taken[key] = parse_events(bucket.text(key))
            bucket.delete(key)

    job.run()
    for number in itertools.count():
        add(db, "t", "u")
        writes = itertools.count()

        def is_due(request, writes=writes, number=number):
            return request.kind in ("commit", "begin", "part", "complete", "abort") and (
                next(writes) == number
            )

        if not kill_at(job, relay, is_due, True):
            break
        if number % 2:
            lose_disk(job)
        assert not stale_in(job.run().log)
        take()
    assert number > 8
    take()
    assert_exact([event for key in sorted(taken) for event in taken[key]], db)
    assert bucket.uploads() == []
    assert len(bucket.state_keys()) < 20


@pytest.mark.memory
def test_lost_answers_and_passing_faults_are_retried(db, job, bucket, relay):
    create(db, "t", "u")
    faults = [
        lambda request: request.forward() and CUT,
        lambda request: refusal(503, "SlowDown"),
        lambda request: request.forward() and refusal(500, "InternalError"),
    ]
    met, lock = Counter(), threading.Lock()

    def meddle(request):
        """Each kind of request meets each fault once."""
        extra = {
            "complete": [lambda _: refusal(200, "InternalError"), lambda _: (200, [], b" <Compl")],
            "commit": [lambda _: refusal(409, "ConditionalRequestConflict")],
            "part": [lambda r: setattr(r, "body", r.body.replace(b"1", b"2")) or r.forward()],
        }
        own = extra.get(request.kind, []) + faults
        with lock:
            index = met[request.kind]
            met[request.kind] += 1
        return own[index](request) if index < len(own) else None

    job.run()
    add(db, "t", "u")
    relay.meddle = meddle
    log = job.run().log
    assert "warning" not in log
    assert met["complete"] >= 5 and met["commit"] >= 4 and met["part"] >= 4
    assert_exact(bucket.events(), db)


def test_a_paused_process_is_fenced_and_can_harm_nothing(db, job, bucket, relay):
    create(db, "t")
    job.settings["sink.rotate.seconds"] = 1
    job.run()

    def pause_at(is_wanted):
        is_held, may_go_on = threading.Event(), threading.Event()

        def hold(_):
            is_held.set()
            may_go_on.wait()

        relay.once(is_wanted, hold)
        add(db, "t")
        first = job.start()
        try:
            first.until(is_held.is_set, "the request")
            # The successor goes on until it has deleted the number that the first is to write.
            number = int(bucket.state_keys()[-1][-20:]) + 1
            while int(bucket.state_keys()[0][-20:]) <= number:
                add(db, "t")
                job.run("--state", "second.state")
            keys = bucket.objects()
        finally:
            may_go_on.set()
        first.finish(1)
        assert "has taken the job tailrace over" in only_error(first)
        assert bucket.objects() == keys
        job.run("--state", "second.state")
        assert_exact(bucket.events(), db)
        assert bucket.uploads() == []

    pause_at(of_kind("complete"))
    pause_at(lambda request: request.kind == "commit" and b"etags" in request.body)


def test_an_idle_job_makes_few_requests_and_learns_that_it_is_fenced(db, job, bucket, relay):
    create(db, "t", "_skipped")
    first = job.start()
    first.until(lambda: relay.seen[-3:] == ["complete", "commit", "list"], "the copy's objects")
    relay.seen.clear()
    for _ in range(20):
        add(db, "_skipped")
    job.settings["sink.s3.endpoint"] = bucket.server.url
    job.run("--state", "second.state")
    first.finish(1)
    assert "has taken the job tailrace over" in only_error(first)
    assert relay.seen[0] == "head"


def test_lost_uploads_and_lost_state_are_noticed(db, job, bucket, relay):
    create(db, "t", "u")
    job.run()

    add(db, "t")
    assert kill_at(job, relay, of_kind("complete"), False)
    bucket.abort_uploads("lake/t/")
    assert stale_in(job.run().log) == {"t"}
    assert_replays_to_source(bucket.events(), db)

    # A reader that takes the object before the next start leaves the same traces.
    add(db, "t")
    assert kill_at(job, relay, of_kind("complete"), True)
    bucket.delete(bucket.objects("lake/t/")[-1])
    assert stale_in(job.run().log) == {"t"}
    assert_replays_to_source(bucket.events(), db)

    # What is lost may be the `t` of a table that the job takes for empty, or has forgotten.
    others = [f"s{number}" for number in range(20)]  # as many as keep their counts after a DROP
    create(db, "emptied", "dropped", "remade", *others)
    job.run()
    for table, statement in {
        "emptied": "TRUNCATE emptied",
        "dropped": f"DROP TABLE dropped, {', '.join(others)}",
        "remade": "DROP TABLE remade",
    }.items():
        db.sql(statement)
        assert kill_at(job, relay, of_kind("complete", f"lake/{table}/"), False)
        bucket.abort_uploads(f"lake/{table}/")
        if table == "remade":
            create(db, table, rows=1)
        assert stale_in(job.run().log) == {table}
        assert "t" in [event["op"] for event in bucket.events(f"lake/{table}/")]
        assert_replays_to_source(bucket.events(), db)

    add(db, "u")
    relay.once(of_kind("complete"), lambda _: bucket.abort_uploads())
    assert stale_in(job.run().log) == {"u"}
    assert_replays_to_source(bucket.events(), db)
    assert job.stale() == []

    add(db, "t")
    last = bucket.objects("lake/t/")[-1]
    bucket.put(foreign := f"{last[:-12]}{int(last[-12:-6]) + 1:06}.jsonl", b"theirs")
    for _ in range(2):
        assert f"something else has written s3://{bucket.name}/{foreign}" in job.fails(2)
    assert bucket.get(foreign) == b"theirs"
    bucket.delete(foreign)
    assert not stale_in(job.run().log)
    assert_replays_to_source(bucket.events(), db)

    wait_until(lambda: job.run() and len(bucket.state_keys()) > 1)
    key = bucket.state_keys()[-2]
    body = bucket.get(key)
    bucket.put(key, body.replace(b'"claim":"', b'"claim":"x'))
    assert "is incomplete or damaged" in job.fails(2)
    bucket.put(key, body)
    wait_until(lambda: job.run() and len(bucket.state_keys()) > 1)
    bucket.delete(bucket.state_keys()[0])
    lose_disk(job)
    assert "is incomplete or damaged" in job.fails(2)
    job.command("reset", "--yes", "--sink", job.sink, "--set", f"sink.s3.endpoint={relay.url}")

    job.settings |= {"sink.writeMode": "truncate", "sink.rotate.seconds": 1}
    running = job.start()
    job.await_caught_up(running)
    assert_exact(bucket.events(), db)
    keys = bucket.objects()
    bucket.delete(*bucket.state_keys())
    add(db, "t")
    running.finish(2)
    assert "has been deleted" in only_error(running)
    assert "is not there" in job.fails(2)
    assert (bucket.objects(), bucket.state_keys()) == (keys, [])


def csv_rows(bucket, table):
    texts = (bucket.text(key).decode() for key in bucket.objects(f"lake/{table}/"))
    return sorted(int(row["id"]) for text in texts for row in csv.DictReader(io.StringIO(text)))


def source_rows(db, table):
    return sorted(row[0] for row in db.sql(f"SELECT id FROM {table}"))


@pytest.mark.memory
def test_a_snapshot_replaces_its_last_run_only_on_success(db, job, bucket, relay):
    create(db, "t", "emptied", rows=300)
    db.sql("CREATE TABLE keyless AS SELECT * FROM t")
    tables = ["t", "emptied", "keyless"]
    bucket.aim("lake/{table}/part.csv")
    job.settings |= {"sink.format": "csv", "sink.rotate.bytes": 1000}

    def assert_current():
        assert [csv_rows(bucket, t) for t in tables] == [source_rows(db, t) for t in tables]
        assert bucket.uploads() == []

    def interrupt(table):
        """Once a checkpoint has a part of that table."""
        keys = bucket.objects()
        mark = f'"upload:lake/{table}/'.encode()
        slowly = ("--set", "speed.record=150", "--set", "sink.rotate.seconds=1")
        others = ("--set", "speed.channel=1", "--set", "snapshot.chunkRows=50")
        assert kill_at(job, relay, lambda r: mark in r.body, True, *SNAPSHOT, *slowly, *others)
        assert bucket.objects() == keys

    job.run(*SNAPSHOT)
    assert_current()
    db.sql("DELETE FROM t WHERE id > 20; DELETE FROM keyless WHERE id % 9 = 0; TRUNCATE emptied")
    interrupt("keyless")
    lose_disk(job)
    job.run(*SNAPSHOT)
    assert_current()

    db.sql("INSERT INTO t (v) SELECT v FROM keyless; DELETE FROM keyless WHERE id > 9")
    interrupt("t")
    bucket.abort_uploads()
    assert "starting afresh, since the sink has lost" in job.run(*SNAPSHOT).log
    assert_current()

    keys = bucket.objects()
    relay.once(of_kind("parts"), lambda _: bucket.abort_uploads())
    assert "so the earlier objects stay" in job.fails(1, *SNAPSHOT)
    assert bucket.objects() == keys
    job.run(*SNAPSHOT)
    assert_current()

    add(db, "t")
    assert kill_at(job, relay, lambda r: r.kind == "delete" and ".csv" in r.key, True, *SNAPSHOT)
    db.sql(f"DROP TABLE {tables.pop()}")
    job.run(*SNAPSHOT)
    assert_current()
    assert bucket.objects("lake/keyless/") == []

    # A frozen table keeps its objects, and its task runs only once it has the new ones.
    scheduler = pools.Scheduler(job, {"report": ["t"]})
    keys = bucket.objects("lake/t/")
    pools.freeze(job, "t")
    job.run(*SNAPSHOT, code=5)
    add(db, "t", "emptied")
    job.run(*SNAPSHOT, code=5)
    assert (bucket.objects("lake/t/"), len(csv_rows(bucket, "emptied"))) == (keys, 1)
    scheduler.waits("rerun", "report")
    job.command("thaw", "--deliver")
    running = job.start(*SNAPSHOT)
    running.until(lambda: scheduler.calls("rerun"), "the task")
    assert [csv_rows(bucket, t) for t in tables] == [source_rows(db, t) for t in tables]
    scheduler.waits("rerun", "report", False)
    running.finish()


def download(job, bucket):
    """Copies the objects to where a file: sink would have them."""
    shutil.rmtree(job.home / "lake", ignore_errors=True)
    for key in bucket.objects("lake/"):
        (job.home / key).parent.mkdir(parents=True, exist_ok=True)
        (job.home / key).write_bytes(bucket.get(key))


def test_parquet_gives_the_table_and_its_change_log(db, job, bucket, relay):
    create(db, "t", "emptied", rows=300)
    bucket.aim(parquet.SINK)
    job.run()
    for statement, is_due in [
        ("UPDATE t SET v = 'b' WHERE id % 3 = 0; TRUNCATE emptied", of_kind("part")),
        (
            "ALTER TABLE t ADD w DECIMAL(5,2) FIRST; UPDATE t SET w = 1.5, id = -id LIMIT 9",
            of_kind("complete"),
        ),
        (
            "ALTER TABLE t RENAME COLUMN v TO x; DELETE FROM t WHERE id > 200",
            lambda _: relay.seen[-2:] == ["complete", "commit"],
        ),
    ]:
        db.sql(statement)
        assert kill_at(job, relay, is_due, True)
        lose_disk(job)
        job.run()
    download(job, bucket)
    parquet.assert_logs_equal_source(job)
    parquet.assert_sequences_rise(folder := parquet.folder_of(job, "t"))
    first, *_, last = (parquet.metadata_of(path) for path in parquet.files_in(folder))
    ids = [{f.name: f.metadata for f in each.schema.to_arrow_schema()} for each in (first, last)]
    assert ids[0]["v"] == ids[1]["x"]

    # The state lies in the table's own folder here, and a reader of that must pass over it.
    bucket.aim("plain/part.parquet")
    job.tables = f"{db.name}.t"
    options = (*SNAPSHOT, "--state", "plain.state", "--set", "sink.rotate.bytes=2000")
    for statement in ["DO 0", "DELETE FROM t WHERE id > 20", "TRUNCATE t"]:
        db.sql(statement)
        job.run(*options)
        table = bucket.read_parquet("plain")
        assert table.column_names == ["w", "id", "x"]
        parquet.assert_rows_equal(table.to_pylist(), db, "t")


def test_a_job_of_queries_keeps_no_state(db, job, bucket, relay):
    create(db, "t", rows=300)
    bucket.aim("lake/t/part.csv")

    def run(query, *options, code=0):
        settings = job.settings | {"sink.format": "csv", "sink.rotate.bytes": 1000}
        settings["source.queries"] = json.dumps([{"name": "d.q", "sql": query}])
        sets = [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
        job_options = ("--source", job.source, "--sink", job.sink, *SNAPSHOT)
        return job.call("run", *job_options, *sets, *options, code=code)

    query, truncate = f"SELECT * FROM {db.name}.t", ("--set", "sink.writeMode=truncate")
    run(query)
    assert "is there already" in only_error(run(query, code=2))
    db.sql("DELETE FROM t WHERE id > 290")
    keys = bucket.objects()
    relay.once(lambda r: r.kind == "part", lambda _: refusal(403, "AccessDenied"))
    assert "Allow s3:PutObject" in only_error(run(query, *truncate, code=2))
    assert bucket.objects() == keys
    run(query, *truncate)
    assert csv_rows(bucket, "t") == source_rows(db, "t")
    assert bucket.state_keys() == bucket.uploads() == []


def test_dirty_records_and_held_changes_survive_an_empty_disk(db, job, bucket):
    dirty.create(db, "t", "u")
    db.sql("INSERT INTO t VALUES (1, 'a'), (2, 'é')")
    job.settings |= {"sink.format": "csv", "sink.encoding": "ASCII"}
    dirty.limit(job, record=10)
    job.run(code=3)
    pools.freeze(job, "u")
    dirty.insert(db, range(4), table="u")
    job.run(code=5)
    lose_disk(job)
    job.run(code=5)
    assert dirty.ids(job) == [2]
    assert bucket.objects("lake/u/") == []
    job.command("thaw", "--deliver")
    job.run(code=3)
    assert csv_rows(bucket, "u") == [0, 1, 2, 3]


@pytest.mark.parametrize("sink", ["file", "s3"])
def test_no_masked_value_reaches_parquet_or_the_state_beside_it(db, job, bucket, relay, sink):
    db.sql("SET sql_mode = ''")
    for table in ("a", "b"):
        db.sql(f"""CREATE TABLE {table} (email VARCHAR(40) PRIMARY KEY, card TEXT, pin TEXT,
            note TEXT, d DATE); INSERT INTO {table} SELECT CONCAT('secret', n), 'secret1',
            'secret2', 'left out', IF(n = 1, '0000-00-00', NULL) FROM {db.numbers(200)}""")
    (job.home / "mask.key").write_text("k" * 64)
    masks = [{"column": "email", "mask": "hmac-sha256", "keyFile": "mask.key"}]
    masks += [{"column": "card", "mask": "redact"}, {"column": "pin", "mask": "null"}]
    route = {
        "to": f"{db.name}.merged",
        "addColumns": {"shard": "{table}"},
        "excludeColumns": ["note"],
    }
    if sink == "s3":
        bucket.aim(parquet.SINK)
    else:
        job.settings.clear()
        parquet.write_parquet(job)
    job.settings["transforms"] = json.dumps([{"tables": ["*.*"]} | mask for mask in masks])
    job.settings |= {"routes": json.dumps([{"tables": ["*.*"]} | route]), "sink.rotate.seconds": 1}
    dirty.limit(job, record=9)
    sent = []
    relay.meddle = lambda request: sent.append(request.target.encode() + request.body)

    def assert_no_secret():
        stored = [path.read_bytes() for path in job.home.rglob("*") if path.is_file()]
        assert not re.findall(rb"secret\d+", b" ".join(sent + stored))
        assert b"left out" not in b" ".join(sent)  # held changes have it, and stay on the disk

    running = job.start("--set", "speed.record=100", "--set", "snapshot.chunkRows=20")
    job.await_rows(running, 20)
    running.kill()
    assert_no_secret()
    job.run(code=3)
    pools.freeze(job, "b")
    for table in ("a", "b"):
        db.sql(f"UPDATE {table} SET email = CONCAT(email, 'x'), d = NULL ORDER BY email LIMIT 5")
    job.run(code=5)
    assert_no_secret()
    job.command("thaw", "--deliver")
    job.command("dirty", "replay")
    job.run()
    assert_no_secret()

    if sink == "s3":
        download(job, bucket)
    folder = parquet.folder_of(job, "merged")
    assert not re.search("secret|left out", str(parquet.read_with_pyarrow(folder)))
    rows = parquet.current_rows(folder, is_merged=True)
    assert sorted(
        tuple(row[name] for name in ("shard", "email", "card", "pin")) for row in rows
    ) == sorted(
        (table, hmac.digest(b"k" * 64, email.encode(), "sha256").hex(), "***", None)
        for table in ("a", "b")
        for (email,) in db.sql(f"SELECT email FROM {table}")
    )


def test_a_service_that_cannot_serve_is_refused_with_the_remedy(db, job, bucket, relay):
    create(db, "t")
    for code, status, remedy in [
        ("RequestTimeTooSkewed", 403, "Set this machine's clock"),
        ("AccessDenied", 403, "Allow s3:ListBucket to the credentials from the environment"),
        ("NoSuchBucket", 404, "Create the bucket"),
        ("TemporaryRedirect", 307, "the settings in sink.s3"),
    ]:
        relay.meddle = lambda _, status=status, code=code: refusal(status, code)
        assert remedy in job.fails(2)

    def ignore_condition(request):
        answer = request.forward()
        return (200, [], b"") if answer[0] == 412 else answer

    relay.meddle = ignore_condition
    assert "conditional writes" in job.fails(2)
    assert "conditional writes" in Report(job, code=2).failures[0]
    assert bucket.all_keys() == []

    def insist_on_region(request):
        is_right = "/eu-west-3/" in request.headers["authorization"]
        where = "<Region>eu-west-3</Region>"
        return None if is_right else refusal(400, "AuthorizationHeaderMalformed", where)

    relay.meddle = insist_on_region
    job.run()

    add(db, "t")
    early = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(time.time() - 600))
    status, _, body = refusal(403, "RequestTimeTooSkewed")
    relay.once(lambda _: True, lambda _: (status, [("Date", early)], body))
    assert "clock differs from S3's by 10 minutes" in job.run().log
    assert_exact(bucket.events(), db)


@pytest.mark.tls
def test_credentials_are_found_renewed_and_never_shown(db, job, bucket, tmp_path):
    create(db, "t")
    make_certificate(tmp_path, "s3", "-addext", "subjectAltName=IP:127.0.0.1")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "s3.pem", tmp_path / "s3.key")
    sessions = [bucket.session() for _ in range(2)]
    printed, config = tmp_path / "printed", tmp_path / "config"
    printed.write_text(json.dumps(sessions[0], indent=2))
    job.settings |= {"log.level": "debug", "sink.rotate.seconds": 1}

    with contextlib.closing(Relay(bucket, tls)) as relay:
        assert "certificate" in job.fails(2)
        job.settings["sink.s3.ca"] = "s3.pem"
        job.environment["AWS_SECRET_ACCESS_KEY"] = "wrong-secret"
        logs = [job.run(code=2).log]
        assert "Check the credentials from the environment" in logs[0]
        job.environment = {}
        assert "S3 needs credentials" in job.fails(2)

        job.environment = {"AWS_CONFIG_FILE": str(config), "AWS_PROFILE": "cdc"}
        config.write_text("[profile cdc]\ncredential_process = cat 'printed'\n")
        logs.append(job.run().log)

        job.environment = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": "wrong-secret"}
        running = job.start("--set", 'sink.passwordCommand=["cat", "printed"]')
        job.await_caught_up(running)
        printed.write_text(json.dumps(sessions[1]))
        old = sessions[0]["SessionToken"]
        relay.meddle = lambda r: old in r.headers.values() and refusal(400, "ExpiredToken")
        add(db, "t")
        running.until(lambda: len(bucket.objects()) == 2, "an object under the new key")
        running.stop()
    assert "warning" not in running.log
    assert_exact(bucket.events(), db)

    stored = [bucket.get(key) for key in bucket.state_keys()]
    stored += [path.read_bytes() for path in (job.home / "tailrace.state").iterdir()]
    shown = "".join([*logs, running.log, *(data.decode("latin-1") for data in stored)])
    secrets = [each[name] for each in sessions for name in ("SecretAccessKey", "SessionToken")]
    assert not [secret for secret in [*secrets, SECRET, "wrong-secret"] if secret in shown]
