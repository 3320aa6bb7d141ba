"""Loading PostgreSQL with the orders and three indexes, beside pgloader.

The source is MariaDB, whose default login pgloader knows."""

from throwaway import Server, throwaway_server

from bench.cost import RUNS, Command, Cost, run_timed, typical
from bench.report import Report, Result
from bench.rig import ORDERS, SERVER_OPTIONS, Rig
from bench.writers import INDEXES, POSTGRESQL_OPTIONS, TOTALS

WORK, OURS, PGLOADER = "load PostgreSQL, with indexes", "tailrace", "pgloader"
PATIENCE_S = 120  # a run of pgloader has been seen not to end, with a million rows


def load(rig: Rig, target: Server, who: str, command: Command) -> Cost:
    target.sql("SET client_min_messages = warning; DROP SCHEMA IF EXISTS bench CASCADE; CHECKPOINT")
    cost, _ = run_timed(command)
    if target.sql(TOTALS.format("bench")) != rig.server.sql(TOTALS.format("bench")):
        raise SystemExit(f"{who} left other rows than the source has")
    [[indexes]] = target.sql(
        "SELECT COUNT(*) FROM pg_index WHERE indrelid = 'bench.orders'::regclass"
    )
    if int(indexes) != 1 + INDEXES.count("KEY"):
        raise SystemExit(f"{who} built {indexes} indexes")
    return cost


def race(rig: Rig, target: Server) -> list[Cost]:
    folder = str(rig.server.home / "pgloader")
    theirs = ["timeout", "-k5", str(PATIENCE_S), "pgloader", "--root-dir", folder]
    theirs += [f"{rig.server.url}/bench", target.url]
    turns = []
    for _ in range(RUNS):
        job = rig.job("bench.orders", target.url, "--set", "sink.tls.mode=disabled")
        ours = load(rig, target, OURS, job.command("--mode", "snapshot"))
        turns.append((ours, load(rig, target, PGLOADER, theirs)))
    return [typical(costs) for costs in zip(*turns, strict=True)]


def measure(usual: Rig, report: Report) -> None:
    with (
        throwaway_server(*SERVER_OPTIONS, kind="mariadb") as source,
        throwaway_server(*POSTGRESQL_OPTIONS, kind="postgresql") as target,
    ):
        rig = Rig(usual.program.parent, source, usual.broker_url, False, usual.shrink)
        rows = rig.rows(ORDERS // 10)
        source.sql(f"USE bench; CALL bulk({rows}); DROP TABLE _thousand")
        # pgloader would take the default of `updated` for a text, and make no table.
        source.sql(f"ALTER TABLE bench.orders MODIFY updated TIMESTAMP(6) NULL, {INDEXES}")
        rig.settle()
        ours, theirs = race(rig, target)
    report.begin_results()
    report.add(Result(WORK, PGLOADER, rows, theirs))
    report.add(Result(WORK, OURS, rows, ours))
    report.at_least(f"{WORK}: pgloader's time over ours", theirs.seconds / ours.seconds, 2)
    report.at_least(f"{WORK}: pgloader's memory over ours", theirs.peak_mib / ours.peak_mib, 10)
