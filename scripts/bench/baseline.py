"""This build beside an earlier one. They take turns in one run, so both meet the same machine."""

import copy
from pathlib import Path

from throwaway import throwaway_server

from bench import writers
from bench.cost import RUNS, Cost, typical
from bench.entrants import Work
from bench.report import Report
from bench.rig import ORDERS, SERVER_OPTIONS, Rig
from bench.throughput import ENTRANTS, OURS, SKIPPING, TO_FILE, TO_KAFKA, TRANSACTIONS, snapshot_of


def add_row(report: Report, work: str, who: str, earlier: list[Cost], ours: list[Cost]) -> None:
    old, new = typical(earlier), typical(ours)
    seconds = [f"{old.seconds:.2f}", f"{new.seconds:.2f}", f"{new.seconds / old.seconds - 1:+.0%}"]
    report.row([work, who, *seconds, f"{new.cpu_seconds / old.cpu_seconds - 1:+.0%}"])


def race(rigs: list[Rig], report: Report, work: Work, names: list[str]) -> None:
    field = {name: [ENTRANTS[name](rig, work) for rig in rigs] for name in names}
    if work.traffic:
        rigs[0].server.sql(work.traffic)
    rigs[0].settle()
    for name, pair in field.items():
        costs: tuple[list[Cost], list[Cost]] = ([], [])
        for run in range(RUNS):
            for side in (run % 2, 1 - run % 2):  # Neither build always goes first.
                costs[side].append(pair[side].run())
        add_row(report, work.name, name, *costs)


def race_writers(rigs: list[Rig], report: Report) -> None:
    rig = rigs[0]
    first_file = writers.prepare(rig, rig.rows(ORDERS // 10), rig.rows(TRANSACTIONS // 10))
    with (
        throwaway_server(*SERVER_OPTIONS) as mysql,
        throwaway_server(*writers.POSTGRESQL_OPTIONS, kind="postgresql") as postgresql,
    ):
        courses = [writers.Course(each, mysql, postgresql, first_file) for each in rigs]
        rounds = [[course.our_round() for course in courses] for _ in range(RUNS)]
    for work in rounds[0][0]:
        earlier, ours = ([each[side][work] for each in rounds] for side in (0, 1))
        add_row(report, work, OURS, earlier, ours)
    rig.server.sql("DROP DATABASE live; DROP DATABASE start")


def measure(rig: Rig, report: Report, program: Path) -> None:
    earlier = copy.copy(rig)
    earlier.program = program
    rigs = [earlier, rig]
    report.table(["Work", "Program"], ["Earlier, s", "Now, s", "Time", "CPU time"])
    for name, rows in ("bulk", rig.rows(ORDERS)), ("oltp", rig.rows(TRANSACTIONS)):
        work = Work(f"tail, {name}", "bench.orders", rows, f"CALL bench.{name}({rows})")
        race(rigs, report, work, [SKIPPING, OURS, TO_FILE, TO_KAFKA])
    race(rigs, report, snapshot_of(rig, "snapshot", "bench.orders"), [OURS, TO_FILE, TO_KAFKA])
    race_writers(rigs, report)
