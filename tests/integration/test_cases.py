"""Small inputs that have broken other connectors.

What precedes `-- tail` runs before the job's first start. The rest is seen only in the binlog, and
late, when the catalog has moved on."""

import pytest
from harness.cases import CASES, parts_of, servers_for, settings_of
from harness.job import Job, parse_events
from harness.oracle import assert_no_repeats, assert_replays_to_source
from harness.parquet import ParquetSink


@pytest.mark.servers()
@pytest.mark.parametrize(
    "kind, case",
    [pytest.param(k, case, id=f"{k}-{case.stem}") for case in CASES for k in servers_for(case)],
)
def test_case(db, job, set_global, case):
    for name, value in settings_of(case).items():
        set_global(name, value)
    job.settings["sink.schemaChanges"] = "true"
    (job.home / "parquet").mkdir()
    lake = (
        ParquetSink(Job(db, job.home / "parquet"))
        if db.server.kind == servers_for(case)[0]
        else None
    )
    for part in parts_of(case):
        db.client(part)
        job.run()
        if lake:
            lake.run_past_misfits()

    assert_replays_to_source(job.events(), db)
    assert_no_repeats(job.events())
    if lake:
        lake.judge(case, db)
    fresh = job.run("--mode", "snapshot", "--sink", "-", "--state", "fresh")
    assert_replays_to_source(parse_events(fresh.stdout), db)
