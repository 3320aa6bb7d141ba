"""Runs the parts of the benchmark, and writes their tables and the chart."""

import argparse
import signal
from pathlib import Path

from throwaway import throwaway_broker, throwaway_server

from bench import (
    avro,
    baseline,
    cascades,
    clickhouse,
    delay,
    dirty,
    formats,
    guards,
    many_tables,
    pace,
    parquet,
    pgloader,
    replica,
    throughput,
    workers,
    writers,
)
from bench.chart import WORKS, draw_chart
from bench.report import Report
from bench.rig import SERVER_OPTIONS, Rig

PARTS = {
    "orders": throughput.orders,
    "delay": delay.measure,
    "shapes": throughput.shapes,
    "formats": formats.measure,
    "avro": avro.measure,
    "parquet": parquet.measure,
    "growth": throughput.growth,
    "pace": pace.measure,
    "writers": writers.measure,
    "replica": replica.measure,
    "pgloader": pgloader.measure,
    "clickhouse": clickhouse.measure,
    "dirty": dirty.measure,
    "guards": guards.measure,
    "cascades": cascades.measure,
    "workers": workers.measure,
    "tables": many_tables.measure,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default all")
    parser.add_argument("--without-debezium", action="store_true", help="it takes the longest")
    parser.add_argument("--shrink", type=int, default=1, help="divides the rows and tables by this")
    parser.add_argument("--baseline", type=Path, help="an earlier program to compare with")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}; the parts are {', '.join(PARTS)}")
    return arguments


def publish(report: Report, folder: Path) -> None:
    report.finish()
    (folder / "performance.md").write_text(report.text)
    print(f"\nThe tables are in {folder}/performance.md.")
    if any(result.work == WORKS[-1] for result in report.results):
        (folder / "performance.svg").write_text(draw_chart(report.results))
        print(f"The chart is {folder}/performance.svg.")


def main() -> None:
    arguments = parse_arguments()
    build = arguments.build.resolve()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    with throwaway_server(*SERVER_OPTIONS) as server, throwaway_broker(server.home) as broker:
        # Debezium reads MariaDB with another connector.
        has_debezium = not arguments.without_debezium and server.kind != "mariadb"
        rig = Rig(build, server, broker, has_debezium, arguments.shrink)
        report = Report(rig.describe() + ("" if has_debezium else " Debezium is skipped."))
        try:
            if arguments.baseline:
                baseline.measure(rig, report, arguments.baseline.resolve())
            for name, part in PARTS.items():
                if name in (arguments.parts or (() if arguments.baseline else PARTS)):
                    part(rig, report)
        finally:  # what has been measured is worth keeping
            publish(report, arguments.build)


if __name__ == "__main__":
    main()
