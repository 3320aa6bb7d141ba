"""A pool stops everything downstream once, and reruns it in order once the sink has the data."""

import json
import random

import pytest
from harness.job import only_error, tailrace
from harness.paths import seeds
from harness.pools import (
    Scheduler,
    alerts,
    create,
    freeze,
    frozen,
    guard,
    lines,
    pool_states,
    pools,
    task_states,
)

pytestmark = pytest.mark.servers("mysql-8.4")

DIAMOND = {"end": ["left", "right"], "left": ["top"], "right": ["top"], "top": ["t"], "far": ["u"]}
DOWNSTREAM = ["end", "left", "right", "top"]


@pytest.fixture
def scheduler(db, job):
    create(db, "t", "u", rows=3)
    guard(job)
    made = Scheduler(job, DIAMOND)
    job.run()
    return made


def thaw(job, *options):
    job.command("thaw", "--deliver", *options)


@pytest.mark.smoke
def test_a_pool_takes_in_all_that_is_downstream(db, job, scheduler):
    asked = job.command("freeze", "--tables", f"{db.name}.t", "--reason", "a bad import")
    assert asked.stdout == b"pool 1\n"
    job.run(code=5)
    job.run(code=5)
    assert sorted(lines(job, "calls")) == [f"stop {task}" for task in DOWNSTREAM]
    assert job.command("pool", "show").stdout.decode().splitlines()[1:] == [
        "reason: a bad import",
        f"{db.name}.t: frozen, 0 changes held",
        "└─ top: frozen (after *.t)",
        "   ├─ left: frozen",
        "   └─ right: frozen",
        "      └─ end: frozen (after left, right)",
    ]
    assert [(a["event"], sorted(a["tasks"])) for a in alerts(job)] == [("freeze", DOWNSTREAM)]
    thaw(job)
    job.run()
    job.run()
    assert sorted(scheduler.calls("rerun")) == sorted(scheduler.calls("resume")) == DOWNSTREAM
    assert task_states(job) == dict.fromkeys(DOWNSTREAM, "thawed") and pool_states(job) == [
        "thawed"
    ]


@pytest.mark.threads
@pytest.mark.parametrize("seed", seeds(2))
def test_random_graphs_and_outcomes(db, job, seed):
    chance = random.Random(seed)
    create(db, "t", "u", rows=3)
    graph = {}
    for name in (f"n{number}" for number in range(60)):
        graph[name] = chance.sample([*"tuuu", *graph], chance.randint(1, 2))
    scheduler = Scheduler(job, dict(chance.sample(list(graph.items()), len(graph))))

    def downstream(sources):
        found = set(sources)
        for name, parents in graph.items():
            found |= {name} if found & set(parents) else set()
        return found & set(graph)

    source = chance.choice(list(graph)[:20])
    pool = downstream(["t", source])
    idle = {name for name in sorted(pool) if chance.random() < 0.2}
    failing = {name for name in sorted(pool - idle) if chance.random() < 0.15}
    for name in idle:
        scheduler.exits("stop", name, 10)
    for name in failing:
        scheduler.exits("rerun", name, 1)
    job.run()
    job.command("freeze", "--tables", "*.t", "--tasks", source)
    thaw(job)
    job.run()
    assert sorted(scheduler.calls("stop")) == sorted(pool)
    assert set(scheduler.calls("resume")) == pool - downstream(failing)
    for name in failing:
        scheduler.exits("rerun", name, 0)
    job.command("pool", "retry", code=0 if failing else 2)
    job.run()
    order = scheduler.calls("rerun", "successes")
    assert sorted(order) == sorted(pool - idle) and sorted(scheduler.calls("resume")) == sorted(
        pool
    )
    for place, name in enumerate(order):
        assert not downstream([name]) & set(order[:place])


def test_a_rerun_sees_the_data_in_the_sink(db, job, target):
    create(db, "t", rows=20000)
    scheduler = Scheduler(job, {"a": ["t"]})
    job.run()
    running = job.start()
    for how, change in [("--deliver", "v = 1"), ("--resnapshot", "v = 2")]:
        scheduler.waits("rerun", "a")
        freeze(job, "t")
        running.until(lambda: frozen(job))
        db.sql(f"UPDATE t SET {change}")
        job.command("thaw", how)
        running.until(lambda: lines(job, "calls")[-1:] == ["rerun a"])
        assert target.value(f"SELECT COUNT(*) FROM t WHERE {change}") == 20000
        assert task_states(job) == {"a": "thawing"}
        scheduler.waits("rerun", "a", False)
        running.until(lambda: pool_states(job)[-1] == "thawed")


def test_reruns_keep_to_the_limit_and_pause(db, job):
    create(db, "t", rows=3)
    scheduler = Scheduler(job, {name: ["t"] for name in "abcde"})
    for name in "abcde":
        scheduler.waits("rerun", name)
    job.run()
    freeze(job, "t")
    thaw(job)
    running = job.start("--until-caught-up", "--set", "freeze.parallel=3")
    running.logs("waiting for the commands")
    running.until(lambda: len(scheduler.calls("rerun")) == 3)
    job.command("pool", "pause")
    running.until(lambda: pools(job)[0]["paused"] and running.log.count("waiting for the") == 2)
    for name in "abcde":
        scheduler.waits("rerun", name, False)
    running.finish()
    assert len(scheduler.calls("rerun")) == 3 and scheduler.calls("resume") == []
    job.command("pool", "resume")
    job.run()
    assert sorted(scheduler.calls("rerun")) == sorted(scheduler.calls("resume")) == list("abcde")


def test_a_failed_rerun_blocks_only_its_descendants_until_it_is_forced(job, scheduler):
    scheduler.exits("rerun", "left", 7)
    freeze(job, "t")
    thaw(job)
    assert "rerun command of the task left exited with 7" in only_error(job.run())
    job.run()
    assert task_states(job) == {
        "top": "thawed",
        "left": "failed",
        "right": "thawed",
        "end": "thawing",
    }
    assert "end: thawing, it waits for left" in job.command("pool", "show").stdout.decode()
    assert (alerts(job)[-1]["event"], alerts(job)[-1]["task"]) == ("failure", "left")
    assert "not waiting" in only_error(job.command("pool", "force", "--tasks", "far", code=2))
    job.command("pool", "force", "--tasks", "left")
    job.run()
    assert sorted(scheduler.calls("rerun")) == sorted(scheduler.calls("resume")) == DOWNSTREAM


def test_overlapping_pools_release_with_the_last(db, job, scheduler):
    freeze(job, "t", "u")
    job.command("freeze", "--tables", "*.u", "--tasks", "left")
    db.sql("DELETE FROM t; DELETE FROM u")
    job.run(code=5)
    assert "until pool 2" in job.command("thaw", "--pool", "1", "--resnapshot").log
    job.run(code=5)
    assert frozen(job) == ["u"] and sorted(scheduler.calls("rerun")) == ["right", "top"]
    assert pool_states(job) == ["thawing", "frozen"] and task_states(job, 0)["end"] == "frozen"
    thaw(job)
    job.run()
    assert job.ops() == "rrrrrrtddd" and pool_states(job) == ["thawed"] * 2
    for step in "stop", "rerun", "resume":
        assert sorted(scheduler.calls(step)) == sorted(DIAMOND)


def test_a_new_pool_cuts_a_rerun_off(job, scheduler):
    scheduler.waits("rerun", "top")
    freeze(job, "t")
    thaw(job)
    running = job.start()
    running.until(lambda: scheduler.calls("rerun"))
    scheduler.exits("stop", "top", 10)
    freeze(job, "t")
    running.until(lambda: scheduler.calls("stop").count("top") == 2)
    scheduler.waits("rerun", "top", False)
    thaw(job)
    running.until(lambda: pool_states(job) == ["thawed"] * 2)
    assert sorted(scheduler.calls("rerun", "successes")) == DOWNSTREAM


def test_add_and_abandon(job, scheduler):
    assert "no task 'lfet'" in only_error(job.command("freeze", "--tasks", "lfet", code=2))
    job.command("freeze", "--tasks", "left")
    job.run()
    assert frozen(job) == [] and sorted(task_states(job)) == ["end", "left"]
    job.command("pool", "add", "--tables", "*.u", "--tasks", "top")
    job.run(code=5)
    job.command("pool", "abandon")
    job.run()
    assert sorted(scheduler.calls("stop")) == sorted(scheduler.calls("resume")) == sorted(DIAMOND)
    assert scheduler.calls("rerun") == [] and pool_states(job) == ["abandoned"]


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_command_that_is_cut_off_runs_again(job, scheduler, ending):
    scheduler.waits("rerun", "left")
    freeze(job, "t")
    thaw(job)
    running = job.start("--until-caught-up")
    running.until(lambda: pools(job) and task_states(job).get("right") == "thawed")
    running.kill() if ending == "kill" else running.stop(143)
    scheduler.waits("rerun", "left", False)
    job.run()
    assert sorted(scheduler.calls("rerun")) == ["end", "left", "left", "right", "top"]


def test_commands_have_no_shell_and_a_time_limit(db, job):
    create(db, "t", rows=3)
    odd = "$(touch made); 'x' *"
    report = 'printf "%s\\n" "$1" "$TAILRACE_TASK $TAILRACE_POOL $TAILRACE_TABLES" "$SSL_CERT_FILE"'
    tasks = [
        {"name": "a b", "stop": ["sh", "-c", report + " > told", "-", odd], "rerun": ["./absent"]},
        {"name": "slow", "stop": ["true"], "rerun": ["sleep", "600"], "timeoutSeconds": 1},
    ]
    job.settings["tasks"] = json.dumps([task | {"dependsOn": ["*.t"]} for task in tasks])
    assert "./absent is not a program" in job.run().log
    freeze(job, "t")
    thaw(job)
    log = job.run(env={"SSL_CERT_FILE": "mine.pem"}).log
    assert lines(job, "told") == [odd, f"a b 1 {db.name}.t", "mine.pem"]
    assert "could not start ./absent" in log and "took more than 1 s" in log
    assert not (job.home / "made").exists()


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ({"a": ["t", "c"], "b": ["a"], "c": ["b"]}, "a -> c -> b -> a"),
        ({"a": ["a"]}, "a -> a"),
        ({"a": ["tee"]}, "'*.tee', which is neither"),
    ],
)
def test_cycles_and_unknown_names_fail_check(db, job, graph, cause):
    create(db, "t", rows=3)
    Scheduler(job, graph)
    done = tailrace("check", *job.arguments()[1:], cwd=job.home, code=2)
    assert cause in done.log + done.stdout.decode() and cause in job.fails(2)
