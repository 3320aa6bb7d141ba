"""Targets that a job would leave with rows or values missing or left over."""

import pytest
from harness.check import Report
from harness.traffic import create_table

pytestmark = [pytest.mark.servers("mysql-8.4"), pytest.mark.targets("postgresql")]


def test_an_initial_job_does_not_adopt_the_state_of_a_tail_job(db, job, target):
    create_table(db, "a", 3)
    job.run("--mode", "tail")
    assert "differs from this one in its mode" in job.fails(2, "--state", "other")
    assert "resuming" in job.run("--mode", "tail", "--state", "other").log
    assert "began in mode tail" in job.run().log


def test_a_first_copy_names_a_table_that_has_rows(db, job, target):
    create_table(db, "a", 3)
    assert "already has rows" not in job.run().log
    assert "already has rows" not in job.run().log
    job.command("reset", "--yes", "--sink", job.sink)
    db.sql("DELETE FROM a LIMIT 1")
    assert [each for each in Report(job).warnings if "a already has rows" in each]
    assert "a already has rows" in job.run().log
    job.command("resnapshot", "--tables", f"{db.name}.a")
    job.run()
    target.assert_equal("a")


def test_a_column_that_was_dropped_from_the_target_is_named(db, job, target):
    create_table(db, "a", 3)
    job.run()
    db.sql("ALTER TABLE a ADD extra INT DEFAULT 7; UPDATE a SET v = v + 1")
    assert "lacks the column" not in job.run().log
    target.sql("ALTER TABLE a DROP COLUMN extra")
    db.sql("UPDATE a SET v = v + 1 LIMIT 1")
    assert "lacks the column extra" in job.run().log
    target.assert_equal("a")


def test_another_target_schema_is_named(db, job, target):
    create_table(db, "a", 3)
    state = ("--set", f"sink.stateSchema={db.name}")
    job.run(*state)
    log = job.run(*state, "--set", f"sink.schema={db.name}_new").log
    assert "a is stale, because the job now sends it to another destination" in log
