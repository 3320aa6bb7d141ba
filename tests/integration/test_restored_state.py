"""A state directory that is restored from a backup never makes a file sink repeat events."""

import os
import shutil
import subprocess

import pytest
from harness.job import environment, tailrace
from harness.oracle import assert_no_repeats, assert_replays_to_source
from harness.paths import PROGRAM
from harness.traffic import create_table

pytestmark = pytest.mark.servers("mysql-8.4")
ROTATED = {"sink.rotate.seconds": 600}


def run_and_restore(db, job, change="UPDATE t SET v = v + 1"):
    """Leaves the latest state in the directory `latest`."""
    create_table(db, "t", 3)
    job.run()
    shutil.copytree(job.home / "tailrace.state", job.home / "backup")
    db.sql(change)
    job.run()
    (job.home / "tailrace.state").rename(job.home / "latest")
    (job.home / "backup").rename(job.home / "tailrace.state")


def write_to(job, path, settings):
    (job.home / "out").mkdir()
    job.sink = f"file:{job.home / 'out' / path}"
    job.settings |= settings
    return job.home / "out"


def assert_refused(job, out):
    before = {path: path.read_bytes() for path in out.iterdir()}
    assert "older copy" in job.fails(2)
    assert b"older copy" in tailrace("check", *job.arguments()[1:], cwd=job.home, code=2).stdout
    job.run("--state", "latest")
    assert {path: path.read_bytes() for path in out.iterdir()} == before


@pytest.mark.parametrize(
    "path, settings",
    [
        ("t.jsonl", ROTATED),
        ("{table}.jsonl.gz", ROTATED | {"sink.writeMode": "append"}),
        ("t.jsonl", {"sink.writeMode": "append"}),
        ("t.csv", {"sink.format": "csv"}),
    ],
)
def test_events_that_are_final_are_not_written_again(db, job, path, settings):
    out = write_to(job, path, settings)
    run_and_restore(db, job, "ALTER TABLE t ADD w INT; UPDATE t SET w = 1")
    assert_refused(job, out)


def test_rotated_files_that_were_taken_away_are_not_written_again(db, job):
    out = write_to(job, "t.jsonl", ROTATED)
    run_and_restore(db, job)
    for path in out.iterdir():
        path.unlink()
    assert_refused(job, out)
    job.command("reset", "--yes")
    job.run()
    job.run()
    assert [path.name for path in out.iterdir()] == ["t_000001.jsonl"]


def test_rotated_files_show_it_where_the_watermark_is_lost(db, job):
    out = write_to(job, "t.jsonl", ROTATED)
    run_and_restore(db, job)
    out.rename(job.home / "old")
    shutil.copytree(job.home / "old", out, copy_function=shutil.copyfile)
    for name in os.listxattr(out):
        if name.startswith("user."):
            os.removexattr(out, name)
    assert_refused(job, out)


def test_a_file_system_without_attributes_gets_a_hidden_file(db, job):
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("mounting a ramfs needs user namespaces")
    write_to(job, "t.jsonl", ROTATED)
    create_table(db, "t", 3)
    script = """mount -t ramfs none out && "$@" && cp -r tailrace.state backup &&
        "$0" resnapshot --tables '*.t' && "$@" && rm out/* && ls -A out && "$@" --state backup"""
    command = ["unshare", "-rm", "sh", "-c", script, PROGRAM, PROGRAM]
    command += job.arguments("--until-caught-up")
    done = subprocess.run(command, cwd=job.home, env=environment(), capture_output=True, text=True)
    assert done.returncode == 2 and "older copy" in done.stderr
    assert done.stdout.startswith(".tailrace.")


def test_a_plain_file_is_cut_back_and_written_again(db, job):
    run_and_restore(db, job)
    job.run()
    assert_replays_to_source(job.events(), db)
    assert_no_repeats(job.events())


def test_a_job_that_was_reset_can_follow_on_from_a_snapshot(db, job):
    out = write_to(job, "t.jsonl", ROTATED)
    create_table(db, "t", 3)
    for _ in range(5):
        db.sql("UPDATE t SET v = v + 1")
        job.run()
    job.command("reset", "--yes")
    for path in out.iterdir():
        path.unlink()
    job.run("--mode", "snapshot")
    db.sql("DELETE FROM t LIMIT 1")
    job.run("--mode", "tail")
    assert [len(path.read_text().splitlines()) for path in sorted(out.iterdir())] == [3, 1]


def test_a_file_is_appended_to_in_a_directory_that_cannot_be_written(db, job):
    out = write_to(job, "t.jsonl", {"sink.writeMode": "append"})
    create_table(db, "t", 3)
    (out / "t.jsonl").touch()
    out.chmod(0o555)
    without_privileges = [] if os.getuid() else ["setpriv", "--bounding-set=-all"]
    command = [*without_privileges, PROGRAM, *job.arguments("--until-caught-up")]
    done = subprocess.run(command, cwd=job.home, env=environment(), capture_output=True, text=True)
    out.chmod(0o755)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("cannot keep a watermark") == 1
    assert len((out / "t.jsonl").read_text().splitlines()) == 3
