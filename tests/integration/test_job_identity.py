"""Two jobs that share a name, and a table that leaves a job and comes back."""

import contextlib
import json
import shutil

import pytest
from harness.job import Job, only_error, tailrace
from harness.kafka import Broker
from harness.oracle import assert_replays_to_source
from harness.target import make_target
from harness.traffic import create_table

pytestmark = pytest.mark.servers("mysql-8.4")


@pytest.fixture(params=["kafka", "mariadb", "postgresql"])
def assert_delivered(request, shared_server, db, job):
    """Gives the job its sink and the default name. The function compares the table a."""
    create_table(db, "a", 3)
    create_table(db, "b", 0)
    job.tables = f"{db.name}.a"
    server = shared_server(request.param)
    with contextlib.ExitStack() as stack:
        if request.param == "kafka":
            broker = Broker(server, job)
            broker.prefix = f"tailrace.{db.name}."
        else:
            target = stack.enter_context(contextlib.closing(make_target(server, job)))
        del job.settings["name"]

        def compare():
            if request.param == "kafka":
                assert_replays_to_source(broker.events("a"), db)
            else:
                target.assert_equal("a")

        def forget():
            """Other tests share the server, and may use the default name too."""
            job.close()
            tailrace("reset", "--yes", "--sink", job.sink, "--state", "none", cwd=job.home)

        forget()
        stack.callback(forget)
        yield compare


@pytest.fixture
def second(db, job, assert_delivered):
    (job.home / "second").mkdir()
    with contextlib.closing(Job(db, job.home / "second")) as made:
        made.sink, made.tables, made.settings = job.sink, f"{db.name}.b", dict(job.settings)
        yield made


def check(job, code):
    return tailrace("check", *job.arguments()[1:], cwd=job.home, code=code).stdout.decode()


def test_a_second_job_with_the_default_name_is_refused(db, job, second, assert_delivered):
    running = job.start()
    job.await_caught_up(running)
    for mode in ("initial", "tail"):
        assert "its own --name" in second.fails(2, "--mode", mode)
    assert "another job that is named tailrace" in check(second, 2)
    source = {"url": second.source, "tables": [second.tables]}
    (second.home / "job.json").write_text(json.dumps({"source": source, "sink": {"url": job.sink}}))
    refusal = only_error(tailrace("reset", "job.json", "--yes", cwd=second.home, code=2))
    assert "source.tables" in refusal
    second.tables = f"{db.name}.*"
    assert "source.tables" in second.fails(2)
    second.tables = job.tables
    route = {"tables": [job.tables], "to": f"{db.name}.elsewhere"}
    assert "routes" in second.fails(2, "--set", f"routes={json.dumps([route])}")

    db.sql("UPDATE a SET v = v + 1")
    job.await_caught_up(running)
    running.stop()
    assert running.log.count("following") == 1
    assert_delivered()

    shutil.rmtree(job.home / "tailrace.state")
    db.sql("DELETE FROM a LIMIT 1")
    check(job, 0)
    assert "resuming" in job.run().log
    assert_delivered()


@pytest.mark.targets("postgresql")
def test_an_edited_job_is_known_by_its_directory_its_name_or_its_word(db, job, target):
    for table in "abc":
        create_table(db, table, 3)

    def run(tables, *options, keeps_disk=False, code=0):
        if not keeps_disk:
            shutil.rmtree(job.home / "tailrace.state", ignore_errors=True)
        job.tables = ",".join(f"{db.name}.{table}" for table in tables)
        db.sql("".join(f"UPDATE {table} SET v = v + 1;" for table in "abc"))
        log = job.run(*options, code=code).log
        if not code:
            target.assert_equal(*tables)
        return log

    run("a")
    assert "resuming" in run("b", keeps_disk=True)
    assert "resuming" in run("bc")
    assert "resuming" in run("cb")
    assert "--take-over" in run("ab", code=2)
    assert "resuming" in run("ab", "--take-over")


def leave_and_return(db, job, meanwhile, *options, code=0):
    create_table(db, "a", 0)
    create_table(db, "b", 0)
    job.run(*options)
    db.sql("INSERT INTO b (id, v) VALUES (1, 1), (2, 2)")
    job.run(*options)
    job.tables = f"{db.name}.a"
    job.run(*options)
    db.sql(meanwhile)
    job.run(*options)
    job.tables = f"{db.name}.*"
    job.run(*options, code=code)


REMADE = "DROP TABLE b; CREATE TABLE b (id INT PRIMARY KEY); INSERT INTO b VALUES (3)"


@pytest.mark.parametrize("meanwhile", ["DELETE FROM b WHERE id = 1", REMADE])
def test_a_table_that_returns_to_a_tail_job_is_stale(db, job, meanwhile):
    leave_and_return(db, job, meanwhile, "--mode", "tail", code=6)
    assert job.stale() == ["b"]
    job.command("resnapshot", "--tables", "*.b")
    job.run("--mode", "tail")
    assert job.stale() == []
    assert_replays_to_source(job.events(), db)


def test_a_table_that_was_made_anew_while_out_of_the_job_is_emptied_before_its_copy(db, job):
    leave_and_return(db, job, REMADE)
    assert job.ops() == "cctr" and job.stale() == []


def test_a_table_that_was_dropped_while_out_of_the_job_is_emptied(db, job):
    leave_and_return(db, job, "DROP TABLE b")
    assert job.ops() == "cct" and job.stale() == []
