"""A snapshot into Parquet files: its time beside json's, its size beside pyarrow's, its memory."""

import shutil
from pathlib import Path

from bench.cost import RUNS, Cost, require_count, run_timed, typical
from bench.report import Report, Result
from bench.rig import TO_NULL, Rig

MOST_MIB = 128


def copy(rig: Rig, table: str, sink: str, rows: int) -> Cost:
    job = rig.job(table, sink, "--mode", "snapshot")
    cost, _ = run_timed(job.command())
    require_count("tailrace", job.status()["records"]["written"], rows)
    return cost


def into_parquet(rig: Rig, table: str, lake: Path, rows: int) -> Cost:
    shutil.rmtree(lake, ignore_errors=True)
    return copy(rig, table, f"file:{lake}/{{table}}/part.parquet", rows)


def compare_sizes(report: Report, folder: Path, rows: int) -> None:
    from pyarrow import parquet

    table, theirs = parquet.read_table(folder), folder.with_name("pyarrow.parquet")
    require_count("tailrace's files", table.num_rows, rows)
    parquet.write_table(table, theirs, compression="zstd")
    sizes = {
        "tailrace": sum(path.stat().st_size for path in folder.iterdir()),
        "pyarrow, with zstd": theirs.stat().st_size,
    }
    report.table(["Parquet from"], ["MiB", "Bytes a row"])
    for who, size in sizes.items():
        report.row([who, f"{size / 2**20:.1f}", f"{size / rows:.1f}"])
    ratio = sizes["tailrace"] / sizes["pyarrow, with zstd"]
    report.at_most("snapshot to Parquet: times pyarrow's size", ratio, 1.15)


def measure(rig: Rig, report: Report) -> None:
    rig.need_orders()
    rows, lake = rig.count("bench.orders"), rig.server.home / "lake"
    rig.server.sql(f"""USE bench; CREATE TABLE few_orders LIKE orders;
        INSERT INTO few_orders SELECT * FROM orders ORDER BY id LIMIT {rows // 10}""")
    rig.settle()
    tenth = typical([into_parquet(rig, "bench.few_orders", lake, rows // 10) for _ in range(RUNS)])
    turns = [
        (copy(rig, "bench.orders", TO_NULL, rows), into_parquet(rig, "bench.orders", lake, rows))
        for _ in range(RUNS)
    ]
    json, whole = (typical(costs) for costs in zip(*turns, strict=True))
    report.begin_results()
    report.add(Result("snapshot to /dev/null", "json", rows, json))
    report.add(Result("snapshot to files", "parquet", rows, whole))
    report.add(Result("snapshot to files, a tenth", "parquet", rows // 10, tenth))
    report.at_most("snapshot to Parquet: times json's time", whole.seconds / json.seconds, 1.3)
    report.at_most("snapshot to Parquet: peak MiB", whole.peak_mib, MOST_MIB)
    growth = whole.peak_mib / tenth.peak_mib
    report.at_most("snapshot to Parquet of ten times the rows: times the memory", growth, 1.1)
    compare_sizes(report, lake / "orders", rows)
    shutil.rmtree(lake)
    rig.server.sql("DROP TABLE bench.few_orders")
