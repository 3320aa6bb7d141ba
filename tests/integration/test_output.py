"""Standard output, files, and what people see on standard error."""

import os
import pty
import re
import subprocess
import time

import pytest
from harness.job import parse_events, tailrace
from harness.oracle import assert_replays_to_source
from harness.proxy import Proxy
from harness.traffic import create_table


@pytest.mark.parametrize(
    "rows, options, code", [(1, [], 0), (20000, [], 0), (20000, ["--mode", "snapshot"], 141)]
)
def test_a_closed_pipe_ends_the_job_quietly(db, job, rows, options, code):
    create_table(db, "t", rows)
    running = job.start_stalled(*options)
    running.process.stdout.close()
    running.finish(code)
    assert not re.search("error|warning|pipe", running.log)
    assert job.status()["phase"] == "stopped"


@pytest.mark.parametrize("phase", ["snapshot", "tail"])
def test_a_slow_sink_holds_the_reader_back(db, job, phase):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, body TEXT)")
    job.sink = "-"
    job.settings["source.tls.mode"] = "disabled"
    relayed = []
    with Proxy(db.server) as proxy:
        job.source = proxy.url
        if phase == "tail":
            job.run()
        for part in range(200):
            db.sql(f"INSERT INTO t SELECT {part}00 + n, REPEAT('x', 5000) FROM {db.numbers(100)}")
        proxy.alter = lambda data: relayed.append(len(data)) or data
        running = job.start_stalled("--until-caught-up")
        seen = -1e6
        while seen + 1e4 < (seen := sum(relayed)):  # a trickle goes on, of checks for waiting DDL
            time.sleep(0.5)
        assert seen < 40e6, "the queue and the sockets should hold far less than the 100 MB"
        assert running.finish().count(b"\n") == 20000


def test_a_new_job_refuses_a_file_with_content(db, job):
    create_table(db, "t", 1)
    job.output.write_text('{"op":"-"}')
    assert "sink.writeMode" in job.fails(2)
    assert job.output.read_text() == '{"op":"-"}'
    job.run("--set", "sink.writeMode=append")
    job.run("--set", "sink.writeMode=append")
    assert job.ops() == "-r"
    job.run("--set", "sink.writeMode=truncate", "--state", "other")
    job.run("--set", "sink.writeMode=truncate", "--state", "other")
    assert job.ops() == "r"


def test_only_the_jobs_own_file_is_cut_back(db, job):
    create_table(db, "t", 3)
    job.run()
    ours = job.output.read_bytes()
    for other in (b"x" * 9999, ours[:-5], b"", ours + b"a note\n"):
        job.output.write_bytes(other)
        assert "is not the file that this job left" in job.fails(2)
        assert job.output.read_bytes() == other
    job.output.write_bytes(ours + b'{"torn":')
    job.run()
    assert job.output.read_bytes() == ours


def test_an_empty_checkpoint_does_not_claim_any_file(db, job):
    create_table(db, "t", 1)
    running = job.start("--mode", "tail")
    job.await_caught_up(running)
    running.kill()
    job.output.write_text("1\n2\n")
    assert "is not the file that this job left" in job.fails(2, "--mode", "tail")


def test_jobs_can_take_turns_appending_to_one_file(db, job):
    create_table(db, "t", 1)
    for name in "aba":
        job.run("--mode", "snapshot", "--name", name, "--set", "sink.writeMode=append")
    assert [event["source"]["name"] for event in job.events()] == list("aba")


def test_the_lag_grows_while_the_sink_is_stuck(db, job):
    db.sql("CREATE TABLE t (body MEDIUMTEXT)")
    job.sink = "-"
    running = job.start(stdout=subprocess.PIPE)
    job.await_caught_up(running)
    running.until(lambda: job.status()["lagMs"] == 0)
    db.sql("INSERT INTO t VALUES (REPEAT('x', 1000000))")
    running.until(lambda: job.status()["lagMs"] > 3000)


def test_a_file_removed_under_the_job_stops_it(db, job):
    create_table(db, "t", 1)
    running = job.start()
    job.await_caught_up(running)
    job.output.rename(job.home / "moved")
    db.sql("UPDATE t SET v = 1")
    running.finish(1)
    assert "has moved, removed or changed" in running.log
    (job.home / "moved").rename(job.output)
    job.run()
    assert job.ops() == "ru"


def test_devices_take_events_or_say_why_not(db, job):
    create_table(db, "t", 3)
    job.run("--sink", "file:/dev/null")
    assert job.status()["records"]["written"] == 3
    assert "No space left" in job.fails(1, "--sink", "file:/dev/full", "--state", "full")
    assert "its directory exists" in job.fails(2, "--sink", "file:no/such", "--state", "none")


def test_the_summary_and_the_status_give_the_counts_and_the_lock_time(db, job):
    create_table(db, "t", 1200)
    log = job.run().log
    assert re.search(r"finished after .* 1,200 written \(1,200 copied.*lock held \d+\.\d ms", log)
    assert "\r" not in log and "\033" not in log
    status = job.status()
    assert status["records"] == dict.fromkeys(["filtered", "held", "dirty", "discarded"], 0) | {
        "read": 1200,
        "written": 1200,
    }
    assert status["position"] == db.binlog_end() | {"gtids": db.gtids() or None}
    assert (status["name"], status["phase"], status["lastError"]) == ("tailrace", "finished", None)
    text = tailrace("status", "--state", "tailrace.state", cwd=job.home).stdout.decode()
    assert re.search(r"^phase +finished$", text, re.M) and "1 of 1 tables, 1,200 rows" in text


def test_a_terminal_gets_a_progress_bar(db, job):
    create_table(db, "t", 30000)
    screen, terminal = pty.openpty()
    with Proxy(db.server, 2_000_000) as proxy:
        job.source = proxy.url
        running = job.start("--set", "speed.channel=1", stderr=terminal)
        shown = b""
        while b"following" not in shown:
            shown += os.read(screen, 4096)
        running.stop()
    os.close(terminal)
    os.close(screen)
    assert re.search(rb"\r\033\[K\[#+\.+\] \d+%, [\d,]+ rows, [\d,]+ rows/s, \d+ s left", shown)


def test_without_a_terminal_progress_is_a_log_line(db, job):
    create_table(db, "t", 20000)
    job.sink = "-"
    running = job.start("--mode", "snapshot", stdout=subprocess.PIPE)
    output = b""
    while "copying: " not in running.log:
        output += running.process.stdout.read(65536)
        assert running.process.poll() is None
        time.sleep(0.1)
    assert re.search(r"copying: \d+%, [\d,]+ rows, [\d,]+ rows/s", running.log)
    assert_replays_to_source(parse_events(output + running.finish()), db)
