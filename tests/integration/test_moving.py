"""What follows a job from one worker to the next: its budget, its dirty records and its pools."""

import json

import pytest
from harness import dirty, pools
from harness.job import only_error, tailrace, wait_until
from harness.oracle import assert_no_repeats, assert_replays_to_source

pytestmark = pytest.mark.servers("mysql-8.4")

CAST = [{"tables": ["*.t"], "column": "v", "cast": "integer"}]


def hand_over(group, worker, *options):
    """To a new worker."""
    successor = group.start(*options)
    worker.running.stop()
    return successor


def listed(group):
    return {record["key"]["id"]: record["id"] for record in group.report("t", "dirty", "list")}


def state_messages(group):
    group.broker.prefix = "_tailrace_state."
    return group.broker.messages(group.name_of("t"))


def state_keys(group):
    return [message.key() for message in state_messages(group)]


def state_bytes(group):
    return b"".join(message.value() or b"" for message in state_messages(group))


def test_the_budget_and_the_keys_of_dirty_records_move(db, group):
    dirty.create(db)
    dirty.insert(db, [1, 2, 3], bad=[1, 2])
    group.write("t", transforms=CAST, errorLimit={"record": 2})
    first = group.start("--state", "first", "--sink", group.job.sink)
    group.await_caught_up("t")
    assert listed(group) == {1: 1, 2: 2}

    second = hand_over(group, first)
    assert listed(group) == {1: 1, 2: 2}
    dirty.insert(db, [4], bad=[4])
    assert "errorLimit.record" in group.until("t", lambda s: s["phase"] == "failed")["lastError"]
    assert len(second.starts(group.name_of("t"))) == 1
    group.command("t", "dirty", "discard", "--id", "2")
    group.await_caught_up("t")
    group.command("t", "dirty", "discard", "--id", "3")
    group.until("t", lambda status: status["records"]["discarded"] == 2)

    hand_over(group, second, "--state", "first")  # which has the records as they were
    dirty.insert(db, [5], bad=[5])
    wait_until(lambda: listed(group) == {1: 1, 5: 4})
    db.sql("SET sql_log_bin = 0; UPDATE t SET v = 7 WHERE v = 'spoilt'; SET sql_log_bin = 1")
    group.command("t", "dirty", "replay")
    group.until("t", lambda status: not status["records"]["dirty"])
    assert sorted((e["after"]["id"], e["after"]["v"]) for e in group.events("t")) == [
        (1, 7),
        (3, 3),
        (5, 7),
    ]


@pytest.mark.threads
def test_a_freeze_moves_with_its_held_changes_and_its_tasks(db, job, group):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9) CHARACTER SET gb18030)")
    dirty.insert(db, range(50))
    scheduler = pools.Scheduler(job, {"sales": ["t"]})
    guards = [{"tables": ["*.t"], "maxDeletedRows": 10, "action": "freeze"}]
    group.write("t", guards=guards, tasks=json.loads(job.settings["tasks"]))
    first = group.start()
    group.await_caught_up("t")
    db.sql("DELETE FROM t WHERE id < 20; UPDATE t SET v = '中文' WHERE id > 44")
    group.until("t", lambda status: status["records"]["held"] == 25)
    wait_until(lambda: group.report("t", "pool", "list")[0]["tasks"][0]["state"] == "frozen")
    wait_until(lambda: b'\\"step\\":\\"rerun\\"' in state_bytes(group), "the stop to be on record")

    second = group.start()
    first.running.kill()
    db.sql("INSERT INTO t VALUES (1, 'again')")
    status = group.until("t", lambda status: status["records"]["held"] == 26)
    assert status["frozen"] == [f"{db.name}.t"] and len(group.events("t")) == 50
    asked = group.command("t", "thaw", code=2)
    assert b"--deliver" in asked.stdout and "say how to thaw" in only_error(asked)
    group.command("t", "thaw", "--deliver")
    wait_until(lambda: scheduler.calls("resume"))
    assert pools.lines(job, "calls") == ["stop sales", "rerun sales", "resume sales"]
    assert_replays_to_source(group.events("t"), db)
    assert_no_repeats(group.events("t"))
    second.running.stop()


@pytest.mark.parametrize(
    "settings",
    [
        {"routes": [{"tables": ["*.t"], "columns": ["id"]}]},
        {"sink.properties": {"message.max.bytes": 100000}},
    ],
    ids=["withheld", "no room for its character set"],
)
def test_held_changes_that_stay_behind_leave_only_resnapshot(db, group, settings):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, secret TEXT) CHARACTER SET gbk")
    db.sql("INSERT INTO t VALUES (1, '')")
    group.write("t", **settings)
    first = group.start()
    group.await_caught_up("t")
    assert group.command("t", "freeze", "--tables", "*.t").stdout == b"pool 1\n"
    group.until("t", lambda status: status["frozen"])
    db.sql("INSERT INTO t VALUES (2, 'hunter2')")
    group.until("t", lambda status: status["records"]["held"])
    assert [key for key in state_keys(group) if b":chunks:" in key] == []

    hand_over(group, first)
    assert "--resnapshot" in only_error(group.command("t", "thaw", "--deliver", code=2))
    group.command("t", "thaw", "--resnapshot")
    wait_until(lambda: [event["op"] for event in group.events("t")] == ["r", "t", "r", "r"])


def test_a_hold_too_large_for_the_state_topic_is_whole_again_at_home(db, group):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v MEDIUMTEXT); INSERT INTO t VALUES (0, '')")
    group.write("t")
    worker = group.start()
    group.await_caught_up("t")
    group.command("t", "freeze", "--tables", "*.t")
    group.until("t", lambda status: status["frozen"])
    db.sql("INSERT INTO t VALUES (1, REPEAT('x', 800000))")
    db.sql(f"INSERT INTO t SELECT n + 1, REPEAT('y', 100000) FROM {db.numbers(280)}")
    group.until("t", lambda status: status["records"]["held"] == 281)
    assert "not all the held changes fit" in worker.running.log
    assert 30 << 20 < len(state_bytes(group)) < 34 << 20
    host = hand_over(group, worker)
    assert "it leaves with a frozen table" in worker.running.log
    assert "--resnapshot" in only_error(group.command("t", "thaw", "--deliver", code=2))
    group.await_caught_up("t")
    hand_over(group, host)  # which takes the first directory, since that is free
    group.command("t", "thaw", "--deliver")
    group.until("t", lambda status: not status["frozen"])
    assert_replays_to_source(group.events("t"), db)


def test_a_request_that_was_left_behind_is_not_applied_on_return(db, group):
    pools.create(db, "t", rows=2)
    group.write("t")
    first = group.start("--state", "first")
    group.await_caught_up("t")
    first.running.stop()
    left = f"first/{group.name_of('t')}.state"
    tailrace("freeze", "--tables", "*.t", "--state", left, cwd=group.home)

    second = group.start()
    group.command("t", "resnapshot", "--tables", "*.t")
    group.until("t", lambda status: status["operations"]["r"] == 4)
    third = hand_over(group, second, "--state", "first")
    third.running.logs("dropping 1 request from before the job last moved")
    db.sql("DELETE FROM t")
    assert group.until("t", lambda status: status["operations"]["d"] == 2)["frozen"] == []


def test_a_stale_table_is_accepted_through_the_group(db, group):
    pools.create(db, "t", rows=2)
    group.write("t", repair="manual")
    group.start()
    group.await_caught_up("t")
    db.sql("ALTER TABLE t MODIFY v BLOB")
    group.until("t", lambda status: status["stale"])
    tailrace("accept", "jobs/t.json", "*.t", "--group", group.name, cwd=group.home)
    assert group.until("t", lambda status: not status["stale"])["operations"]["r"] == 2


def test_an_old_directory_follows_a_reset_that_it_has_missed(db, group):
    pools.create(db, "t", rows=2)
    group.write("t")
    first = group.start("--state", "first")
    group.await_caught_up("t")
    second = hand_over(group, first, "--set", "source.password=wrong")
    group.until("t", lambda status: status["phase"] == "failed")
    assert "the job is down" in group.command("t", "reset", "--yes").log
    hand_over(group, second, "--state", "first")
    group.await_caught_up("t")
    assert [event["op"] for event in group.events("t")] == ["r"] * 4


def test_a_job_that_is_cut_off_from_kafka_does_not_work_through_its_tasks(db, job, broker, group):
    pools.create(db, "t", rows=2)
    scheduler = pools.Scheduler(job, {"a": ["t"], "b": ["a"], "c": ["b"]})
    scheduler.waits("rerun", "a")
    group.write("t", tasks=json.loads(job.settings["tasks"]))
    worker = group.start()
    group.await_caught_up("t")
    group.command("t", "freeze", "--tables", "*.t")
    wait_until(lambda: len(scheduler.calls("stop", "successes")) == 3)
    group.command("t", "thaw", "--deliver")
    wait_until(lambda: scheduler.calls("rerun"))
    with broker.server.paused():
        scheduler.waits("rerun", "a", holds=False)
        worker.running.logs("retrying in")
        assert "c" not in scheduler.calls("rerun")
    wait_until(lambda: len(scheduler.calls("resume")) == 3)
    assert scheduler.calls("rerun") == ["a", "b", "c"]
