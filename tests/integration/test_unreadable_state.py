"""A file or a record that cannot be read or written is never taken for one that is not there."""

import contextlib
import sqlite3
import subprocess

import pytest
from harness import dirty
from harness.job import environment, tailrace
from harness.paths import PROGRAM

pytestmark = pytest.mark.servers("mysql-8.4")


@contextlib.contextmanager
def unreadable(path, how):
    """Root may read any file, so a link takes the place of a failing disk."""
    kept = path.rename(path.with_name("kept"))
    path.symlink_to(path.name if how == "loop" else "unmounted/disk")
    yield
    path.unlink()
    kept.rename(path)


def make_a_dirty_record(db, job):
    dirty.create(db)
    dirty.insert(db, [1, 2], bad=[2])
    dirty.transform(job, {"column": "v", "cast": "integer"})
    dirty.limit(job, record=1)
    job.run(code=3)


def test_a_damaged_position_does_not_start_the_tail_afresh(db, job):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    job.run("--mode", "tail")
    db.sql("INSERT INTO t VALUES (1)")
    with contextlib.closing(sqlite3.connect(job.home / "tailrace.state" / "state.db")) as state:
        state.execute("UPDATE records SET value = substr(value, 1, 20) WHERE key = 'position'")
        state.commit()
    assert "the state record position is damaged" in job.fails(1, "--mode", "tail")
    checked = tailrace("check", *job.arguments("--mode", "tail")[1:], cwd=job.home, code=2)
    assert b"the state record position is damaged" in checked.stdout
    job.command("reset", "--yes")


@pytest.mark.parametrize("how", ["loop", "nowhere"])
def test_a_dirty_store_that_cannot_be_opened_is_not_empty(db, job, how):
    make_a_dirty_record(db, job)
    with unreadable(job.home / "tailrace.state" / "dirty.db", how):
        assert "dirty.db" in job.command("dirty", "list", code=1).log
        assert "dirty.db" in job.fails(1)
    assert dirty.ids(job) == [2]


def test_a_report_that_cannot_be_written_fails(db, job):
    make_a_dirty_record(db, job)
    for words in (["dirty", "list", "--json"], ["position"], ["--version"]):
        with open("/dev/full", "wb") as full:
            done = subprocess.run(
                [PROGRAM, *words],
                cwd=job.home,
                env=environment(),
                stdout=full,
                stderr=subprocess.PIPE,
            )
        assert done.returncode == 1 and b"cannot write to standard output" in done.stderr, words
