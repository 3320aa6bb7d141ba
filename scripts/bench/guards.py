"""What guards cost while nothing trips, and what a freeze and a thaw cost."""

import json
import random
import time

from bench.cost import RUNS, Cost, median, require_count, run_timed, typical
from bench.report import Report, Result
from bench.rig import ORDERS, TO_NULL, Job, Rig, wait_until
from bench.throughput import TRANSACTIONS

TABLE, TASKS, EXIT_FROZEN = "guarded.orders", 1400, 5
PLAIN, GUARDED = "tailrace, no guards", "tailrace, every kind of guard"
# The limits are out of the workload's reach.
GUARDS: list[dict[str, object]] = [
    {"maxDeletedRows": 10**9, "maxUpdatedRows": 10**9, "ddl": ["truncate", "drop", "dropColumn"]},
    {"maxDeletedRows": 10**9, "maxRowCountChange": 1, "minRows": 10**9, "windowSeconds": 600},
    {"maxNullShare": {"note": 0.9}},
]
# The costs are close, so they need more runs than others.
TURNS = 7 * RUNS


def tail_job(rig: Rig, guards: list[dict[str, object]]) -> Job:
    setting = json.dumps([guard | {"tables": [TABLE]} for guard in guards])
    job = rig.job(TABLE, TO_NULL, "--mode", "tail", "--set", f"guards={setting}")
    job.catch_up()
    return job


def catch_up(job: Job, count: str, rows: int, code: int = 0) -> Cost:
    cost, _ = run_timed(job.command("--until-caught-up"), code=code)
    require_count("tailrace", job.status()["records"][count], rows)
    return cost


def compare_tails(rig: Rig, report: Report, name: str, rows: int) -> None:
    settings = {PLAIN: [], GUARDED: GUARDS}
    turns = [{who: tail_job(rig, each) for who, each in settings.items()} for _ in range(TURNS)]
    rig.server.sql(f"CALL guarded.{name}({rows})")
    rig.settle()
    # Neither always goes first.
    rounds = [
        {who: catch_up(turn[who], "written", rows) for who in sorted(turn, reverse=number % 2 == 0)}
        for number, turn in enumerate(turns)
    ]
    costs = {who: typical([each[who] for each in rounds]) for who in settings}
    for who, cost in costs.items():
        report.add(Result(f"tail, {name}", who, rows, cost))
    growth = 100 * (costs[GUARDED].seconds / costs[PLAIN].seconds - 1)
    report.at_most(f"tail, {name}: % more time with guards that do not trip", growth, 10)


def hold_delete(rig: Rig, report: Report, rows: int) -> None:
    choices = ["--deliver", "--net"]
    jobs = {how: [tail_job(rig, [{"maxDeletedRows": 100}]) for _ in range(RUNS)] for how in choices}
    rig.server.sql(f"DELETE FROM {TABLE} LIMIT {rows}")
    rig.settle()
    held = [catch_up(job, "held", rows, EXIT_FROZEN) for how in choices for job in jobs[how]]
    costs = {"held": typical(held)}
    for how in choices:
        for job in jobs[how]:
            job.ask("thaw", how)
        costs[f"thawed with `{how}`"] = typical([catch_up(j, "written", rows) for j in jobs[how]])
    for what, cost in costs.items():
        report.add(Result("one delete", f"tailrace, {what}", rows, cost))
        report.at_most(f"a delete of {rows:,} rows, {what}: peak MiB", cost.peak_mib, 64)


def freeze_tasks(rig: Rig) -> float:
    """From the command until the last stop has run."""
    job, chance = tail_job(rig, []), random.Random(1)
    stops, file = job.state.with_suffix(".stops"), job.state.with_suffix(".json")
    names = [f"task{number}" for number in range(TASKS)]
    tasks = [
        {"name": name, "dependsOn": chance.sample(names[:place], min(place, 3)) or [TABLE]}
        | {"stop": ["sh", "-c", 'echo "$0" >> "$1"', name, str(stops)], "rerun": ["true"]}
        for place, name in enumerate(names)
    ]
    file.write_text(json.dumps({"tasks": tasks}))
    stops.touch()
    with job.running(str(file)):
        wait_until(lambda: job.status()["phase"] == "streaming", "the job to start")
        start = time.perf_counter()
        job.ask("freeze", "--tables", TABLE)
        wait_until(lambda: stops.read_text().count("\n") >= TASKS, "the stops")
        seconds = time.perf_counter() - start
    require_count("the pool", len(set(stops.read_text().split())), TASKS)
    return seconds


def measure(rig: Rig, report: Report) -> None:
    rig.load_workload("guarded")
    report.begin_results()
    compare_tails(rig, report, "bulk", rig.rows(ORDERS))
    compare_tails(rig, report, "oltp", rig.rows(TRANSACTIONS))
    hold_delete(rig, report, rig.rows(1_000_000))
    report.at_most(f"seconds to freeze {TASKS:,} tasks", median(lambda: freeze_tasks(rig)), 10)
    rig.server.sql("DROP DATABASE guarded")
