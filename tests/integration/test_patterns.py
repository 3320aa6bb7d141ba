"""A regular expression is right on any value or name, or the job says that it gave up."""

import json
import re
from pathlib import Path

import pytest
from harness import dirty

pytestmark = pytest.mark.servers("mysql-8.4")


def drop(job, test, pattern):
    dirty.transform(job, {"column": "v", "drop": {"if": test, "value": pattern}})


def delivered(job):
    return [event["after"]["id"] for event in job.events()]


@pytest.mark.parametrize(("test", "kept"), [("like", [2, 4]), ("not like", [1, 3])])
def test_drop_finds_a_match_in_a_long_value(db, job, test, kept):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT)")
    db.sql(
        "INSERT INTO t VALUES (1, CONCAT('top secret', REPEAT(' foo', 9000))),"
        " (2, REPEAT(' foo', 9000)), (3, 'top secret'), (4, 'foo')"
    )
    drop(job, test, ".*o.*secret.*")
    job.run()
    assert delivered(job) == kept


def test_drop_takes_little_memory_on_megabytes(db, job):
    def peak_mib(pattern, name):
        drop(job, "like", pattern)
        job.output = job.home / f"{name}.jsonl"
        job.sink = f"file:{job.output}"
        running = job.start("--name", name)
        running.until(lambda: job.output.exists() and job.events())
        status = Path(f"/proc/{running.process.pid}/status").read_text()
        running.stop()
        assert delivered(job) == [2]
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024

    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT)")
    db.sql("INSERT INTO t VALUES (1, CONCAT(REPEAT('a line\\n', 600000), 'secret')), (2, 'x')")
    assert peak_mib("(.|\\n)*secret(.|\\n)*", "groups") < peak_mib("(?s)a.*", "plain") + 100


@pytest.mark.parametrize("test", ["like", "not like"])
def test_a_pattern_that_gives_up_makes_the_row_dirty(db, job, test):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT)")
    db.sql("INSERT INTO t VALUES (1, REPEAT('ab', 500000)), (2, 'aa'), (3, 'ab')")
    drop(job, test, "(.|\\n)*(.)\\2")
    assert "gave up" in job.run(code=4).log
    dirty.limit(job, record=1)
    job.run(code=3)
    assert delivered(job) == [3 if test == "like" else 2]
    [record] = dirty.listed(job)
    assert (record["key"], record["stage"], record["kind"]) == ({"id": 1}, "transform", "drop")


def test_a_costly_pattern_still_excludes_and_masks(db, job):
    long = "a" * 50
    db.sql(f"CREATE TABLE {long}_secret (id INT PRIMARY KEY); INSERT INTO {long}_secret VALUES (1)")
    db.sql(f"CREATE TABLE t (id INT PRIMARY KEY, {long}_secret TEXT); INSERT t VALUES (2, 'clear')")
    costly = ".*\\.(a+)+[bc]|.*_secret"
    job.exclude = f"/{costly}/"
    job.settings["sink.debezium.masks"] = json.dumps([{"columns": [costly], "stars": 3}])
    job.run("--format", "debezium")
    rows = [event.get("payload", event)["after"] for event in job.events()]
    assert rows == [{"id": 2, f"{long}_secret": "***"}]


def test_a_pattern_that_could_give_up_on_a_name_is_refused(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    job.exclude = "/.*\\.(a+)+\\1b|.*_secret/"
    assert "could take too long on a name" in job.fails(2)


def test_a_topic_rewrite_that_gives_up_ends_the_job(db, job):
    long = "a" * 50
    db.sql(f"CREATE TABLE {long} (id INT PRIMARY KEY); INSERT INTO {long} VALUES (1)")
    rewrite = {"regex": ".*\\.(a+)+[bc]|(.*)", "replacement": "new.$2", "renameSchemas": True}
    job.settings["sink.topics.rewrite"] = json.dumps([rewrite])
    assert "gave up" in job.fails(2, "--format", "debezium")
