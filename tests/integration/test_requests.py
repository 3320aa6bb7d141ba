"""A request or a trip for one table leaves another's copy alone, even if that cannot be resumed."""

import pytest
from harness.job import parse_events
from harness.oracle import assert_replays_to_source
from harness.pools import Scheduler, alerts, create, freeze, frozen, guard, pool_states
from harness.traffic import create_table

pytestmark = pytest.mark.servers("mysql-8.4")


def leave_keyless_uncopied(db, job, rows):
    """The next run copies the keyless table beside the tail of t, u and w."""
    guard(job, {"maxDeletedRows": 5}, {"maxUpdatedRows": 1, "action": "alert"})
    create(db, "t", "u", "w", rows=20)
    create_table(db, "keyless", rows)
    job.exclude = "*.keyless"
    done = job.run()
    job.exclude = None
    return done


def test_requests_and_trips_do_not_restart_a_keyless_copy(db, job):
    scheduler = Scheduler(job, {"report": ["u"]})
    job.sink = "-"
    lines = leave_keyless_uncopied(db, job, 30_000).stdout.splitlines(keepends=True)
    running = job.start_stalled("--set", "speed.record=5000")

    def ops(table):
        mark = f'"table":"{table}"'.encode()
        return "".join(e["op"] for e in parse_events(b"".join(x for x in lines if mark in x)))

    def read_until(condition, step=50):
        """The copy gets no further than its output is read."""

        def read_on():
            if not (is_met := condition()):
                lines.extend(running.process.stdout.readline() for _ in range(step))
            return is_met

        running.until(read_on)

    freeze(job, "u")
    read_until(lambda: frozen(job) == ["u"] and scheduler.calls("stop") == ["report"])
    db.sql("UPDATE u SET v = 0 WHERE id = 1; UPDATE t SET v = 0 WHERE id < 3")
    db.sql("DELETE FROM t WHERE id > 10; UPDATE w SET v = 0 WHERE id = 1")
    read_until(lambda: frozen(job) == ["t", "u"] and "u" in ops("w"), 200)
    assert ops("t") == "r" * 20 + "uu" and ops("u") == "r" * 20

    job.command("resnapshot", "--tables", "*.w")
    job.command("thaw", "--pool", "1", "--deliver")
    job.command("thaw", "--pool", "2", "--net")
    read_until(lambda: "u" in ops("u") and "a request waits until" in running.log)
    assert len(ops("keyless")) < 30_000

    # The rest of the copy, the ten deletes, and w's new copy.
    lines.extend(running.process.stdout.readline() for _ in range(30_064 + 10 + 21 - len(lines)))
    running.until(lambda: pool_states(job) == ["thawed", "thawed"])
    assert not running.stop()
    assert ops("keyless") == "r" * 30_000 and ops("w").endswith("ut" + "r" * 20)
    assert sorted(a["action"] for a in alerts(job) if a["event"] == "guard") == ["alert", "freeze"]
    assert_replays_to_source(parse_events(b"".join(lines)), db)


@pytest.mark.targets("mariadb", "postgresql")
def test_a_trip_does_not_restart_a_keyless_copy_into_a_database(db, job, target):
    leave_keyless_uncopied(db, job, 12_000)
    running = job.start("--set", "speed.record=2500")
    job.await_rows(running, 1)
    db.sql("UPDATE t SET v = 0 WHERE id = 1; DELETE FROM t WHERE id > 10; DELETE FROM w LIMIT 1")
    running.until(lambda: target.value("SELECT COUNT(*) FROM w") == 19)
    assert frozen(job) == ["t"] and target.value("SELECT COUNT(*) FROM t") == 20
    assert target.value("SELECT v FROM t WHERE id = 1") == 0
    job.command("thaw", "--deliver")
    running.until(lambda: pool_states(job) == ["thawed"])
    job.await_caught_up(running)
    assert "starts again" not in running.log
    target.assert_equal()
