"""--listen, `status` and the log."""

import json
import os
import pty
import random
import re
import socket
import subprocess

import pytest
from harness import dirty
from harness.job import only_error, tailrace
from harness.paths import PROGRAM, ROOT, SEED
from harness.proxy import Proxy
from harness.servers import SCRIPT, Server, quote
from harness.traffic import create_table
from harness.web import Site

ONLY_MYSQL = pytest.mark.servers("mysql-8.4")
ODD_NAME = 'q"\\\n水'
RULES = ROOT / "conf" / "alerts.yml"


def promtool(*arguments, text=None):
    folder = subprocess.check_output([SCRIPT, "bin", "promtool"], text=True).strip()
    subprocess.run([f"{folder}/promtool", *arguments], input=text, text=True, check=True)


def read_until(screen, wanted, times=1):
    shown = b""
    while shown.count(wanted) < times:
        shown += os.read(screen, 4096)
    return shown.decode(errors="replace")


@pytest.mark.smoke
@pytest.mark.threads
def test_the_routes_agree_with_the_status(db, job):
    dirty.create(db, "t", quote(ODD_NAME))
    dirty.insert(db, range(1, 6), bad=[5])
    dirty.transform(job, {"column": "v", "cast": "integer"})
    dirty.limit(job, record=5)
    site = Site(job)
    site.running.logs("following")
    db.sql(
        "INSERT INTO t VALUES (6, 6); UPDATE t SET v = 0 WHERE id < 3; DELETE FROM t WHERE id = 3"
    )
    job.command("freeze", "--tables", f"{db.name}.q*")
    site.until(lambda status: status["frozen"])
    dirty.insert(db, [1, 2], table=quote(ODD_NAME))
    served = site.until(lambda status: status["records"]["held"] == 2 and status["lagMs"] == 0)
    printed, metrics = job.status(), site.metrics()
    assert list(served) == list(printed)
    for member in (
        "name",
        "phase",
        "running",
        "records",
        "dirty",
        "tables",
        "recentDirty",
        "pools",
    ):
        assert served[member] == printed[member]
    assert [(record["key"], record["row"]) for record in served["recentDirty"]] == [
        ({"id": 5}, None)
    ]
    assert [metrics[f"events_total {op} {db.name}.t"] for op in "rcudts"] == [4, 1, 2, 1, 0, 0]
    assert metrics[f"events_total c {db.name}.{ODD_NAME}"] == 0
    expected = {"dirty_records transform": 1, "dirty_records write": 0, "held_records": 2}
    expected |= {"frozen_tables": 1, "phase streaming": 1, "lag_seconds": 0, "ready": 1}
    expected |= {"snapshot_rows": 5, "snapshot_tables_done": 2, "retries_total": 0}
    expected |= {"written_bytes_total": job.output.stat().st_size}
    assert expected.items() <= metrics.items(), site.running.log
    assert metrics["snapshot_lock_seconds"] > 0 and metrics["writer_wait_seconds_total"] > 0
    assert "in use by another" in job.fails(2)  # its own look at the state has not lost it the lock
    site.running.stop()


@ONLY_MYSQL
def test_prometheus_takes_the_metrics_and_the_rules(db, followed):
    db.sql("ALTER TABLE t MODIFY v BLOB")
    site = Site(followed, "--set", "repair=manual")
    site.until(lambda status: status["lagMs"] == 0 and status["repairs"])
    (stale,) = site.until(lambda status: status["repairs"][0]["stage"] == "waiting")["repairs"]
    assert site.metrics()["stale_table {cause} {remedy} {stage} {table}".format(**stale)] == 1
    promtool("check", "metrics", text=site.ask("/metrics").text)
    promtool("check", "rules", RULES)
    served = {name.split()[0] for name in site.metrics()}
    assert set() < set(re.findall(r"tailrace_(\w+)", RULES.read_text())) <= served
    documented = (ROOT / "docs" / "monitoring.md").read_text()
    served.add("binlog_retention_bytes")  # test_retention.py has a server with that limit
    assert set(re.findall(r"`tailrace_(\w+)`", documented)) == served


@ONLY_MYSQL
def test_readiness_follows_the_source(private_job):
    job = private_job()
    create_table(job.db, "t", 3)
    site = Site(job, "--set", "retry.maxDelayMs=200")
    site.await_readiness(200)
    site.running.logs("following")
    job.db.server.kill()
    site.await_readiness(503)
    assert site.until(lambda status: status["phase"] == "retrying")["lastError"]
    assert site.ask("/healthz").status == 200 and site.metrics()["retries_total"] > 0
    job.db.server.start()
    site.await_readiness(200)


@ONLY_MYSQL
@pytest.mark.parametrize("product", ["kafka", "postgresql"])
def test_readiness_follows_the_sink_though_the_job_is_idle(db, job, tmp_path, product):
    create_table(db, "t", 3)
    with Server(product, tmp_path / "sink") as sink:
        job.sink = sink.url
        site = Site(job, "--set", "retry.maxDelayMs=200")
        site.until(lambda status: status["lagMs"] == 0)
        site.await_readiness(200)
        sink.kill()
        site.await_readiness(503)
        sink.start()
        site.await_readiness(200)


@ONLY_MYSQL
def test_a_job_answers_before_it_has_reached_its_source(db, job):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        job.source = f"mysql://root:s3cret@127.0.0.1:{mute.getsockname()[1]}"
        site = Site(job)
        assert [site.ask(path).status for path in ("/healthz", "/readyz")] == [200, 503]
        assert site.status()["position"] is None and site.metrics()["ready"] == 0
        assert "s3cret" not in site.ask("/status").text


@ONLY_MYSQL
@pytest.mark.threads
def test_a_stuck_sink_is_the_bottleneck(db, job):
    create_table(db, "t", 60000)
    site = Site(job, stalled=True)
    assert site.await_bottleneck("sink").startswith("The sink is the bottleneck")
    metrics = site.metrics()
    assert metrics["queue_bytes"] >= metrics["queue_capacity_bytes"]
    site.running.until(
        lambda: site.metrics()["reader_wait_seconds_total"] > metrics["reader_wait_seconds_total"]
    )
    site.running.until(lambda: b"The sink is the bottleneck" in job.command("status").stdout)


@ONLY_MYSQL
def test_a_slow_source_is_the_bottleneck(db, job):
    create_table(db, "t", 60000)
    with Proxy(db.server, 300_000) as proxy:
        job.source = proxy.url
        site = Site(job, "--set", "speed.channel=1")
        copy = site.until(lambda status: status["records"]["written"])["tables"][0]["copy"]
        assert copy["state"] == "copying" and 0 < copy["rows"] < copy["rowsEstimated"]
        assert "source" in site.await_bottleneck("source")


@ONLY_MYSQL
def test_a_speed_limit_is_the_bottleneck_until_it_is_lifted(db, job):
    create_table(db, "t", 20000)
    site = Site(job, "--set", "speed.record=100")
    assert "speed limit" in site.await_bottleneck("limit")
    site.running.stop()
    assert "keeps up" in Site(job).await_bottleneck("none")


@pytest.mark.servers("mysql-5.7", "mysql-8.4", "mariadb")
def test_retention_runs_down_while_a_job_is_stopped(db, followed, set_global, kind):
    name, value = (
        ("expire_logs_days", 1) if "5.7" in kind else ("binlog_expire_logs_seconds", 86400)
    )
    set_global(name, value)
    site = Site(followed)
    status = site.until(
        lambda status: status["lagMs"] == 0 and status["retention"]["seconds"] == 86400
    )
    assert status["retention"]["text"].endswith("of binlog retention is left, of the server's 1 d.")
    site.running.kill()
    lock = followed.home / "tailrace.state" / "lock"
    os.utime(lock, (0, lock.stat().st_mtime - 7200))
    assert 78000 < followed.status()["retention"]["leftSeconds"] <= 79200
    os.utime(lock, (0, lock.stat().st_mtime - 86400))
    assert b"No binlog retention is left" in followed.command("status").stdout
    with socket.create_server(("127.0.0.1", 0)) as mute:
        followed.source = f"mysql://root@127.0.0.1:{mute.getsockname()[1]}"
        status = Site(followed).until(lambda status: status["position"])
    assert status["retention"]["leftSeconds"] == 0 and status["lagMs"] > 86400e3


@ONLY_MYSQL
def test_a_running_job_notices_another_retention(db, followed, set_global):
    site = Site(followed)
    site.until(lambda status: status["lagMs"] == 0)
    assert site.metrics()["binlog_retention_seconds"] == 30 * 86400
    set_global("binlog_expire_logs_seconds", 0)
    site.until(lambda status: "no limit" in status["retention"]["text"])
    assert "binlog_retention_seconds" not in site.metrics()


@ONLY_MYSQL
def test_a_sink_that_takes_nothing_hides_no_lost_source(db, job):
    create_table(db, "t", 600)
    with Proxy(db.server, 10**9) as proxy:
        job.source = proxy.url
        site = Site(job, "--mode", "tail", "--sink", "-", stdout=subprocess.PIPE)
        site.running.logs("following")
        db.sql("DELETE FROM t")
        site.until(lambda status: "has taken nothing for" in status["bottleneck"]["text"])
        site.await_readiness(200)
    site.await_readiness(503)


@ONLY_MYSQL
def test_two_tables_never_share_a_series(db, job):
    db.sql(f"CREATE DATABASE `{db.name}.b`; CREATE TABLE `{db.name}.b`.c (a INT)")
    db.sql("CREATE TABLE `b.c` (a INT)")
    job.tables = f"{db.name}.*,{db.name}\\.b.*"
    site = Site(job)
    site.until(lambda status: status["lagMs"] == 0)
    assert {f"events_total r {db.name}.b.c", f"events_total r {db.name}\\.b.c"} < set(
        site.metrics()
    )
    db.sql(f"DROP DATABASE `{db.name}.b`")


@ONLY_MYSQL
def test_a_damaged_side_file_costs_only_its_part_of_the_status(db, job):
    dirty.create(db, "t")
    dirty.insert(db, [1, 2], bad=[2])
    dirty.transform(job, {"column": "v", "cast": "integer"})
    dirty.limit(job, record=5)
    job.run(code=3)
    assert job.status()["notShown"] is None
    (job.home / "tailrace.state" / "dirty.db").write_text("spoilt" * 999)
    status = job.status()
    assert "dirty.db" in status["notShown"] and status["records"]["dirty"] == 1
    with open("/dev/full", "wb") as full:
        job.start_command("status", stdout=full).finish(1)


@ONLY_MYSQL
def test_the_output_of_commands_joins_a_json_log(db, followed):
    noise = ["sh", "-c", r"echo one; printf 'two\377' >&2"]
    tasks = [{"name": "sales", "dependsOn": ["*.t"], "stop": noise, "rerun": noise}]
    followed.settings["tasks"] = json.dumps(tasks)
    followed.run()
    followed.command("freeze", "--tables", "*.t")
    log = followed.run("--log-format", "json", code=5).log
    messages = [json.loads(line)["message"] for line in log.splitlines()]
    assert [text[:10] for text in messages if text.startswith("sales: ")] == [
        "sales: one",
        "sales: two",
    ]


@ONLY_MYSQL
@pytest.mark.threads
def test_slow_and_malformed_requests_hold_nothing_up(db, followed):
    site, chance = Site(followed), random.Random(SEED)
    requests = [
        b"",
        b"GET /sta",
        b"GET / HTTP/1.1\r\nHost: a\r\n\r\n" * 200,
        b"GET /" + b"a" * 50000,
    ]
    requests += [
        b"POST /status HTTP/1.1\r\nContent-Length: 9999999999\r\n\r\n",
        b"GET /%00 HTTP/9\n\n",
    ]
    requests += [chance.randbytes(chance.randint(1, 3000)) + b"\r\n\r\n" for _ in range(30)]
    clients = [socket.create_connection(("127.0.0.1", site.port)) for _ in range(300)]
    for client, request in zip(clients, requests, strict=False):
        client.sendall(request)
    db.sql("INSERT INTO t VALUES (2, 'b')")
    followed.await_caught_up(site.running)
    assert followed.ops() == "rc"
    for client in clients:
        client.close()
    assert [site.ask("/status", method).status for method in ("HEAD", "DELETE")] == [200, 405]
    assert site.ask("/../state.db").status == 404
    with socket.create_connection(("127.0.0.1", site.port)):
        site.running.stop()


@ONLY_MYSQL
def test_an_address_that_cannot_be_had_is_refused(db, job):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in job.fails(2, "--listen", str(taken.getsockname()[1]))
        db.sql("CREATE TABLE t (a INT)")
        options = job.arguments("--listen", str(taken.getsockname()[1]))[1:]
        assert b"already in use" in tailrace("check", *options, cwd=job.home).stdout
    for address in ("localhost", "70000", "http://127.0.0.1:80", "::1:80"):
        assert "HOST:PORT" in job.fails(2, "--listen", address)
    assert not (job.home / "tailrace.state").exists()


@ONLY_MYSQL
def test_watching_on_a_terminal_and_in_a_pipe(db, followed):
    followed.start_command("status", "--watch", "--name", "later").logs("waiting for a job")
    followed.start().logs("following")
    screen, terminal = pty.openpty()
    followed.start_command("status", "--watch", stdout=terminal)
    shown = read_until(screen, b"throughput", times=2)
    assert shown.count("\x1b[H") >= 2 and "\x1b[32mstreaming" in shown
    assert re.search(rf"done +1 +0 +0 +0 +0 +0  {db.name}\.t", shown)
    piped = followed.start_command("status", "--watch", "--json", stdout=subprocess.PIPE).process
    assert [json.loads(piped.stdout.readline())["running"] for _ in range(2)] == [True, True]
    piped.stdout.close()
    assert piped.wait(60) == 0 and b"\x1b" not in followed.command("status").stdout


@ONLY_MYSQL
def test_every_line_of_a_log_can_be_json(db, followed):
    logs = followed.run(
        "--log-format", "json", "--log-level", "debug", "--set", "errorLimit.window=9"
    ).log
    logs += followed.run("--nonsense", "--log-format=json", code=2).log
    logs += tailrace("run", b'\xff"\n.json', "--log-format=json", cwd=followed.home, code=2).log
    (followed.home / "job.json").write_text('{"log": {"format": "json"}, "mode": "later"}')
    logs += tailrace("run", "job.json", cwd=followed.home, code=2).log
    lines = [json.loads(line) for line in logs.splitlines()]
    assert {line["level"] for line in lines} == {"debug", "info", "error"}
    assert (
        all(list(line) == ["time", "level", "message"] for line in lines) and "\ufffd" not in logs
    )


@ONLY_MYSQL
def test_levels_leave_the_lesser_lines_out(db, followed):
    assert " debug: " not in followed.run().log
    assert followed.run("--log-level", "warning").log == ""
    assert only_error(followed.run("--log-level", "error", "--tables", "no.such", code=2))


@pytest.mark.parametrize(("variables", "has_colour"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_only_a_terminal_gets_colour(tmp_path, variables, has_colour):
    screen, terminal = pty.openpty()
    command = [PROGRAM, "status"]
    subprocess.run(command, cwd=tmp_path, env={"TERM": "xterm"} | variables, stderr=terminal)
    assert ("\x1b[31merror" in read_until(screen, b"\n")) == has_colour
    assert "\x1b" not in tailrace("status", cwd=tmp_path, code=2, env={"TERM": "xterm"}).log
