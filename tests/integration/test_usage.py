"""Job files, options, help, and the examples and reference that describe them."""

import json
import re

import pytest
from harness.job import only_error, parse_events, tailrace
from harness.paths import ROOT
from harness.traffic import create_table

CLEAN = """{
  "name": "café",
  "mode": "snapshot",
  "source": {"url": "${SOURCE}", "tables": ["${DB}.*"]},
  "speed": {"channel": 2}
}
"""
SAVED_AS = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "comments": CLEAN.replace("{\n", "{ // one\n # two\n /* three\n */").encode(),
    "quoted number": CLEAN.replace("2}", '"2"}').encode(),
    "trailing commas": CLEAN.replace("2}", "2,},").encode(),
    "dotted keys": CLEAN.replace('"speed": {"channel": 2}', '"speed.channel": 2.0').encode(),
}
# Nothing listens on port 1 of the loopback address, and these jobs are refused before they try.
JOB = ["--source", "mysql://u:hunter2@127.0.0.1:1", "--tables", "a.b"]
TO_MYSQL = ["--sink", "mysql://u:hunter2@127.0.0.1:1"]


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_job_file_reads_the_same_however_it_was_saved(db, tmp_path, form):
    create_table(db, "t", 2)
    (tmp_path / "job.json").write_bytes(SAVED_AS[form])
    done = tailrace("run", "job.json", cwd=tmp_path, env={"SOURCE": db.server.url, "DB": db.name})
    assert [event["source"]["name"] for event in parse_events(done.stdout)] == ["café"] * 2
    assert "on 2 channels" in done.log
    status = json.loads(tailrace("status", "job.json", "--json", cwd=tmp_path).stdout)
    assert status["records"]["written"] == 2


def test_options_win_over_the_file(db, tmp_path):
    for table in "abc":
        create_table(db, table, 1)
    (tmp_path / "job.json").write_text(CLEAN)
    options = ["--name=x", "--tables", f"{db.name}.a", "job.json", "--tables", f"{db.name}.c"]
    options += ["--set", "speed.channel=1"]
    done = tailrace("run", *options, cwd=tmp_path, env={"SOURCE": db.server.url, "DB": db.name})
    sources = [event["source"] for event in parse_events(done.stdout)]
    assert sorted((s["name"], s["table"]) for s in sources) == [("x", "a"), ("x", "c")]
    assert "on 1 channel;" in done.log and (tmp_path / "x.state").is_dir()


@pytest.mark.parametrize(
    "content, expected",
    [
        ('{\n "source": {"password": "hunter2"\n "url": 1}}', "job.json: line 3, column 2: "),
        ('{"source": {"tabels": []}}', "source.tabels; the nearest known one is source.tables"),
        ('{"channel": 2}', "unknown key channel; the nearest known one is speed.channel"),
        ('{"sorce": {}}', "the nearest known one is source."),
        ('{"speed": {"channel": 0}}', "speed.channel: '0' is not a whole number from 1 to 64"),
        ('{"speed": {"channel": 1.5}}', "not a whole number"),
        ('{"speed": {"channel": 1e15}}', "'1000000000000000' is not"),
        ('{"sink": {"properties": {"x": 9223372036854775807}}}', "exact only in quotes"),
        ('{"speed": 4}', "speed must be an object"),
        ('{"name": ["a"]}', "name: one value is needed here, not a list"),
        ('{"name": "a", "name": "b"}', "name is given twice"),
        ('{"name": "${TAILRACE_UNSET}"}', "variable TAILRACE_UNSET is not set"),
        ("[]", "a job must be an object"),
        (" " * (5 << 20), "at most 4 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_job_file_gets_one_message(tmp_path, content, expected):
    (tmp_path / "job.json").write_text(content)
    done = tailrace("run", "job.json", *JOB, cwd=tmp_path, code=2)
    assert expected in only_error(done) and "hunter2" not in done.log


@pytest.mark.parametrize(
    "arguments, expected",
    [
        (["frobnicate"], "unknown command"),
        (["run"], "no source is given"),
        (["run", *JOB[:2]], "no tables are given"),
        (["run", "missing.json"], "missing.json: cannot read the job file"),
        (["run", JOB[1]], "a URL needs --source"),
        (["run", *JOB, "--tabels", "x"], "the nearest is --tables"),
        (["run", *JOB, "-phunter2"], "unknown option -p;"),
        (["run", " ".join(JOB[:2])], "--source has something stuck to it"),
        (["run", *JOB, "--sink"], "--sink needs a value"),
        (["run", *JOB, "--set", "hunter2"], "--set takes KEY=VALUE"),
        (["run", *JOB, "--mode", "all"], "not one of: initial, snapshot, tail"),
        (["run", *JOB, "--tables", "shop"], "not of the form db.table"),
        (["run", *JOB, "--from", "earliest"], "add --mode tail"),
        (["run", *JOB, "--mode", "tail", "--from", "monday"], "FILE:OFFSET"),
        (["run", *JOB, "--sink", "out.json"], "file:PATH"),
        (["run", *JOB, "--sink", "kafka://u:hunter2@127.0.0.1:1"], "Credentials go in"),
        (["run", *JOB, "--source", "mysql://u:hunter2"], "mysql://user[:password]@host"),
        (["run", *JOB, "--source", "mysql://u:hunter2@127.0.0.1/db"], "takes no database"),
        (["run", *JOB, "--name", "../x"], "no slash"),
        (["run", *JOB, "--set", "sink.topics.partitions=3"], "only for a kafka:// sink"),
        (["run", *JOB, "--set", "source.tls.mode=verify-ca"], "needs source.tls.ca"),
        (["run", *JOB, "--sink", "postgresql://u:hunter2@127.0.0.1:1"], "has no database"),
        (["run", *JOB, "--sink", "mysql://u:hunter2@127.0.0.1:1/d?ssl=1"], "takes no options"),
        (["run", *JOB, *TO_MYSQL, "--format", "json"], "only for a sink other than a database"),
        (["run", *JOB, *TO_MYSQL, "--set", "sink.writeMode=append"], "upsert, insert or replace"),
        (["run", *JOB, *TO_MYSQL, "--set", "sink.publish=atomic"], "add --mode snapshot"),
        (["run", *JOB, "--set", "sink.preSql=DO 1"], "only for a mysql://, postgresql:// or"),
        (["run", *JOB, "--set", "sink.header=false"], "only for the format csv"),
        (["run", *JOB, "--format", "csv", "--set", "sink.delimiter=ab"], "one character"),
        (["verify", *JOB], "compares a database"),
        (["status"], "no job has run with the state directory ./tailrace.state"),
    ],
)
def test_bad_usage_gets_one_message(tmp_path, arguments, expected):
    done = tailrace(*arguments, cwd=tmp_path, code=2)
    assert expected in only_error(done) and "hunter2" not in done.log
    assert not done.stdout and not list(tmp_path.iterdir())


@pytest.mark.smoke
def test_help_and_version(tmp_path):
    assert re.match(rb"tailrace \d+\.\d+\.\d+ ", tailrace("--version", cwd=tmp_path).stdout)
    assert re.search(rb"\n  run .*\n  check .*\n  status ", tailrace("--help", cwd=tmp_path).stdout)
    assert "Usage" in tailrace(cwd=tmp_path, code=2).log
    status = tailrace("status", "--help", cwd=tmp_path).stdout
    assert b"--json" in status and b"--state" in status and b"--source" not in status


def test_the_job_reference_lists_exactly_the_settings_in_the_help(tmp_path):
    text = tailrace("run", "--help", cwd=tmp_path).stdout.decode()
    options, others = text.split("Options:")[1].split("Example:")[0].split("Other job keys:")
    in_help = re.findall(r"\s\[([\w.]+)\]$", options, re.M)
    in_help += re.findall(r"^  ([\w.]+?)(?:\.NAME)? ", others, re.M)
    section = (ROOT / "docs" / "job.md").read_text().split("## Settings")[1].split("## ")[0]
    in_docs = re.findall(r"^\| `([\w.]+)` \|", section, re.M)
    assert len(in_help) > 20 and sorted(in_docs) == sorted(in_help)
