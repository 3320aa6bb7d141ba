"""Small inputs that have broken other connectors.

What precedes `-- tail` runs before the job's first start. The rest is seen only in the binlog, and
late, when the catalog has moved on. `-- servers:` says where a case applies, `mysql` meaning 8.0
and later, and `-- global:` is a server setting for its duration."""

import re
from pathlib import Path

import pytest
from harness.job import parse_events
from harness.oracle import assert_no_repeats, assert_replays_to_source
from harness.servers import ALL, MYSQL_8_ON

CASES = sorted((Path(__file__).parent / "cases").glob("*.sql"))


def servers_for(case):
    line = re.search(r"^-- servers: (.*)", case.read_text(), re.M)
    named = {"mysql": MYSQL_8_ON, "mariadb": ["mariadb"]}
    words = line[1].split() if line else []
    return [kind for word in words for kind in named.get(word, [f"mysql-{word}"])] or ALL


@pytest.mark.servers()
@pytest.mark.parametrize(
    "kind, case",
    [pytest.param(k, case, id=f"{k}-{case.stem}") for case in CASES for k in servers_for(case)],
)
def test_case(db, job, set_global, case):
    script = case.read_bytes()
    for name, value in re.findall(r"^-- global: (\w+)='?([^'\n]*)", script.decode(), re.M):
        set_global(name, int(value) if value.isdigit() else value)
    job.settings["sink.schemaChanges"] = "true"
    for part in re.split(rb"^-- tail\n", script, flags=re.M):
        db.client(part)
        job.run()

    assert_replays_to_source(job.events(), db)
    assert_no_repeats(job.events())
    fresh = job.run("--mode", "snapshot", "--sink", "-", "--state", "fresh")
    assert_replays_to_source(parse_events(fresh.stdout), db)
