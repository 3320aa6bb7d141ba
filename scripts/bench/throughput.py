"""Rows a second, CPU time and memory, beside the peers and the bare limits."""

from collections.abc import Callable
from dataclasses import replace

from bench import entrants
from bench.cost import RUNS, Cost, typical
from bench.debezium import Debezium
from bench.entrants import Entrant, Work
from bench.report import Report, Result
from bench.rig import ORDERS, Rig
from bench.shapes import SHAPES

TRANSACTIONS = 500_000

MYSQLBINLOG, MYSQLDUMP = "`mysqlbinlog -v`", "`mysqldump`"
BARE_READ, BARE_FETCH, BARE_PRODUCE = "read and drop", "fetch and drop", "plain librdkafka loop"
OURS, SKIPPING = "tailrace", "tailrace, table not captured"
TO_FILE, TO_KAFKA, DEBEZIUM = "tailrace to a file", "tailrace to Kafka", "Debezium to Kafka"

ENTRANTS: dict[str, Callable[[Rig, Work], Entrant]] = {
    MYSQLBINLOG: entrants.ServerTool,
    MYSQLDUMP: entrants.ServerTool,
    BARE_READ: entrants.BareRead,
    BARE_FETCH: entrants.BareFetch,
    OURS: entrants.Tailrace,
    SKIPPING: entrants.TailraceSkipping,
    TO_FILE: entrants.TailraceToFile,
    BARE_PRODUCE: entrants.BareProduce,
    TO_KAFKA: entrants.TailraceToKafka,
    DEBEZIUM: Debezium,
}


def race(rig: Rig, report: Report, work: Work, names: list[str]) -> dict[str, Cost]:
    """The entrants take turns, so that a slow minute of the machine's falls on them all."""
    field = {name: ENTRANTS[name](rig, work) for name in names}
    if work.traffic:
        rig.server.sql("FLUSH BINARY LOGS")
        work.first_file = rig.server.sql("SHOW BINARY LOGS")[-1][0]
        rig.server.sql(work.traffic)
    rig.settle()
    rounds = [{name: entrant.run() for name, entrant in field.items()} for _ in range(RUNS)]
    costs = {name: typical([costs[name] for costs in rounds]) for name in names}
    for name, cost in costs.items():
        report.add(Result(work.name, name, work.rows, cost))
    return costs


def speed(costs: dict[str, Cost], ours: str, theirs: str) -> float:
    return costs[theirs].seconds / costs[ours].seconds


def race_with_sinks(rig: Rig, report: Report, work: Work, names: list[str]) -> dict[str, Cost]:
    names = [*names, TO_FILE, BARE_PRODUCE, TO_KAFKA, *[DEBEZIUM] * rig.has_debezium]
    costs = race(rig, report, work, names)
    ours, name = costs[TO_KAFKA], work.name
    report.at_most(f"{name}: peak MiB to a file", costs[TO_FILE].peak_mib, 32)
    report.at_most(f"{name}: peak MiB to Kafka", ours.peak_mib, 96)
    share = 100 * speed(costs, TO_KAFKA, BARE_PRODUCE)
    report.at_least(f"{name} to Kafka: % of the plain loop's rows/s", share, 70)
    if rig.has_debezium:
        theirs, whose = costs[DEBEZIUM], f"{name} to Kafka: Debezium's"
        report.at_least(f"{whose} time over ours", speed(costs, TO_KAFKA, DEBEZIUM), 5)
        report.at_least(f"{whose} CPU time over ours", theirs.cpu_seconds / ours.cpu_seconds, 8)
        report.at_least(f"{whose} memory over ours", theirs.peak_mib / ours.peak_mib, 10)
    return costs


def tail_orders(rig: Rig, report: Report, name: str, rows: int) -> None:
    work = Work(f"tail, {name}", "bench.orders", rows, f"CALL bench.{name}({rows})")
    costs = race_with_sinks(rig, report, work, [MYSQLBINLOG, BARE_READ, SKIPPING, OURS])
    report.at_least(
        f"{work.name}: {MYSQLBINLOG}'s time over ours", speed(costs, OURS, MYSQLBINLOG), 12
    )
    skipping = speed(costs, BARE_READ, SKIPPING)
    report.at_most(f"{work.name}, not captured: our time over the bare read's", skipping, 1.25)


def snapshot_of(rig: Rig, name: str, table: str) -> Work:
    return Work(name, table, rig.count(table))


def orders(rig: Rig, report: Report) -> None:
    report.begin_results()
    tail_orders(rig, report, "bulk", rig.rows(ORDERS))
    tail_orders(rig, report, "oltp", rig.rows(TRANSACTIONS))
    work = snapshot_of(rig, "snapshot", "bench.orders")
    costs = race_with_sinks(rig, report, work, [MYSQLDUMP, BARE_FETCH, OURS])
    report.at_least(f"snapshot: {MYSQLDUMP}'s time over ours", speed(costs, OURS, MYSQLDUMP), 1.8)
    report.at_most("snapshot: our time over the bare fetch's", speed(costs, BARE_FETCH, OURS), 1.25)


def compare_sizes(rig: Rig, report: Report, small: Work, large: Work) -> None:
    once, tenfold = (race(rig, report, work, [OURS])[OURS] for work in (small, large))
    what = f"{large.mode} of ten times the rows: times the"
    report.at_most(f"{what} time", tenfold.seconds / once.seconds, 11)
    report.at_most(f"{what} memory", tenfold.peak_mib / once.peak_mib, 1.1)


def growth(rig: Rig, report: Report) -> None:
    rig.need_orders()
    report.begin_results()
    rows = rig.count("bench.orders") // 10
    # An engine that stores nothing writes a long binlog quickly.
    rig.server.sql(f"""USE bench; CREATE TABLE hole LIKE orders; CREATE TABLE tenth LIKE orders;
        SET sql_mode = ''; ALTER TABLE hole ENGINE = BLACKHOLE, DROP PRIMARY KEY;
        INSERT INTO tenth SELECT * FROM orders ORDER BY id LIMIT {rows}""")
    tenth = snapshot_of(rig, "snapshot, a tenth", "bench.tenth")
    compare_sizes(rig, report, tenth, snapshot_of(rig, "snapshot, whole", "bench.orders"))
    copy = "INSERT INTO bench.hole SELECT * FROM bench.tenth;"
    once = Work("tail, once", "bench.hole", 10 * tenth.rows, 10 * copy)
    tenfold = replace(once, name="tail, tenfold", rows=10 * once.rows, traffic=10 * once.traffic)
    compare_sizes(rig, report, once, tenfold)


def shapes(rig: Rig, report: Report) -> None:
    report.begin_results()
    for shape in (replace(shape, rows=rig.rows(shape.rows)) for shape in SHAPES):
        rig.server.sql(shape.create())
        tail = Work(f"tail, {shape.name}", f"bench.{shape.name}", shape.rows, shape.fill())
        race(rig, report, tail, [MYSQLBINLOG, BARE_READ, OURS, TO_KAFKA])
        snapshot = snapshot_of(rig, f"snapshot, {shape.name}", tail.table)
        race(rig, report, snapshot, [MYSQLDUMP, BARE_FETCH, OURS])
        rig.server.sql(f"DROP TABLE {tail.table}")
