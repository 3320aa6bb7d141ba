"""The time that each format takes for a byte of output, beside that of json."""

from bench.cost import RUNS, Cost, require_count, run_timed, typical
from bench.report import Report
from bench.rig import ORDERS, TO_NULL, Job, Rig

TABLE, TURNS = "formatted.orders", 2 * RUNS + 1
NO_SCHEMAS = ["--set", "sink.debezium.valueSchemas=false"]
FORMATS = {name: ["--format", name] for name in ("json", "debezium", "canal", "maxwell", "flat")}
FORMATS["debezium, no schemas"] = [*FORMATS["debezium"], *NO_SCHEMAS]


def deliver(job: Job, rows: int) -> Cost:
    cost, _ = run_timed(job.command("--until-caught-up"))
    require_count("tailrace", job.status()["records"]["written"], rows)
    return cost


def into_file(rig: Rig, options: list[str], rows: int) -> tuple[Cost, int]:
    path = rig.server.home / "formatted.jsonl"
    cost = deliver(rig.job(TABLE, f"file:{path}", *options), rows)
    size = path.stat().st_size
    path.unlink()
    return cost, size


def compare(rig: Rig, report: Report, work: str, options: list[str], rows: int) -> None:
    costs: dict[tuple[str, str], list[Cost]] = {}
    sizes = {}
    for turn in range(TURNS):
        for name, own in FORMATS.items():
            cost = deliver(rig.job(TABLE, TO_NULL, *options, *own), rows)
            costs.setdefault((name, "/dev/null"), []).append(cost)
            if turn < RUNS:
                cost, sizes[name] = into_file(rig, options + own, rows)
                costs.setdefault((name, "a file"), []).append(cost)
    seconds = {key: typical(each).seconds for key, each in costs.items()}
    for name, size in sizes.items():
        cells = [work, name, f"{size / rows:.0f}"]
        for sink in ("/dev/null", "a file"):
            ratio = seconds[name, sink] / size / (seconds["json", sink] / sizes["json"])
            cells += [f"{seconds[name, sink]:.2f}", f"{ratio:.2f}"]
            if name != "json":
                report.at_most(f"{work}, {name} to {sink}: times json's time a byte", ratio, 1.5)
        report.row(cells)


def measure(rig: Rig, report: Report) -> None:
    rows = rig.rows(ORDERS // 2)
    rig.load_workload("formatted")
    rig.server.sql("FLUSH BINARY LOGS")
    start = f"{rig.server.sql('SHOW BINARY LOGS')[-1][0]}:4"
    rig.server.sql(f"CALL formatted.bulk({rows})")
    rig.settle()
    each_sink = ["Seconds to /dev/null", "Against json", "Seconds to a file", "Against json"]
    report.table(["Work", "Format"], ["Bytes a row", *each_sink])
    compare(rig, report, "tail", ["--mode", "tail", "--from", start], rows)
    compare(rig, report, "snapshot", [], rows)
    rig.server.sql("DROP DATABASE formatted")
