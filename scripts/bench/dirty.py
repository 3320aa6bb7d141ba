"""Loading a second MySQL that rejects one row in a hundred."""

import random
from pathlib import Path

from throwaway import Server, throwaway_server

from bench.cost import RUNS, Cost, require_count, run_timed, typical
from bench.report import Report, Result
from bench.rig import ORDERS, SERVER_OPTIONS, Rig

WORK, CLEAN = "load MySQL, 1% dirty", "tailrace, none dirty"
# How the target is changed. tailrace sees the first kind itself, and has to search for the second.
TARGETS = {
    CLEAN: "ADD CHECK (quantity > -1000)",
    "tailrace, out of range": "MODIFY quantity TINYINT NOT NULL",
    "tailrace, failing a CHECK": "ADD CHECK (quantity > -999)",
}


def prepare(rig: Rig, rows: int) -> str:
    workload = Path(__file__).with_name("orders.sql").read_text()
    rig.server.sql(f"CREATE DATABASE soiled; USE soiled;\n{workload}\nCALL bulk({rows})")
    chosen = ", ".join(map(str, random.Random(1).sample(range(1, rows), rows // 100)))
    rig.server.sql(f"USE soiled; UPDATE orders SET quantity = -999 WHERE id IN ({chosen})")
    rig.server.sql("ANALYZE TABLE soiled.orders")
    return workload[workload.index("CREATE TABLE orders") : workload.index("CREATE TEMPORARY")]


def load(rig: Rig, target: Server, layout: str, who: str, rows: int) -> Cost:
    target.sql(f"DROP DATABASE IF EXISTS live; CREATE DATABASE live; USE live; {layout}")
    target.sql(f"ALTER TABLE live.orders {TARGETS[who]}; FLUSH BINARY LOGS")
    target.sql("PURGE BINARY LOGS BEFORE NOW()")
    rig.settle(target)
    job = rig.job("soiled.orders", f"{target.url}/live", "--set", "sink.tls.mode=disabled")
    limit = 'errorLimit={"percentage": 0.01, "exitCode": 0}'
    cost, _ = run_timed(job.command("--mode", "snapshot", "--set", limit))
    dirty = 0 if who == CLEAN else rows // 100
    require_count(who, job.status()["records"]["dirty"], dirty)
    require_count(who, int(target.sql("SELECT COUNT(*) FROM live.orders")[0][0]), rows - dirty)
    return cost


def measure(rig: Rig, report: Report) -> None:
    rows = rig.rows(ORDERS // 16)
    layout = prepare(rig, rows)
    with throwaway_server(*SERVER_OPTIONS) as target:
        rounds = [
            {who: load(rig, target, layout, who, rows) for who in TARGETS} for _ in range(RUNS)
        ]
    costs = {who: typical([each[who] for each in rounds]) for who in TARGETS}
    report.begin_results()
    for who, cost in costs.items():
        report.add(Result(WORK, who, rows, cost))
    for who in list(TARGETS)[1:]:
        share = 100 * costs[CLEAN].seconds / costs[who].seconds
        report.at_least(
            f"{WORK}, {who.removeprefix('tailrace, ')}: % of the clean speed", share, 33.4
        )
    rig.server.sql("DROP DATABASE soiled")
