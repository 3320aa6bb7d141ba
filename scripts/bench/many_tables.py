"""What idle tables add to the lock and to a checkpoint."""

import statistics
import time
from functools import partial
from itertools import pairwise

from bench.cost import RUNS, cpu_seconds_of, process_figure
from bench.report import Report
from bench.rig import TO_NULL, Job, Rig, wait_until

FEW, MANY = 10, 10_000
CHECKPOINTS = 10


class Tables:
    """The first of the tables many.tN, of which only t0 is ever written to."""

    def __init__(self, rig: Rig, count: int) -> None:
        self.rig, self.count = rig, count
        self.jobs: list[Job] = []

    def open_all(self) -> None:
        """A flush costs most when the server has to close as many tables as it keeps open."""
        self.rig.server.sql("".join(f"SELECT * FROM many.t{i};" for i in range(self.count)))

    def bare_flush_ms(self) -> float:
        self.open_all()
        with self.rig.connect() as connection, connection.cursor() as cursor:
            start = time.perf_counter()
            cursor.execute("FLUSH TABLES WITH READ LOCK")
            cursor.execute("UNLOCK TABLES")
            return (time.perf_counter() - start) * 1000

    def lock_ms(self) -> float:
        self.open_all()
        self.jobs.append(self.rig.job("many.*", TO_NULL))
        self.jobs[-1].catch_up()
        return float(self.jobs[-1].status()["snapshot"]["lockMs"])

    def checkpoint(self) -> tuple[float, float]:
        """The CPU milliseconds and the KiB written for one change and its checkpoint."""
        job = self.jobs.pop()
        with job.running() as process, self.rig.connect() as connection:
            update = partial(connection.cursor().execute, "UPDATE many.t0 SET n = n + 1")
            update()
            wait_until(lambda: job.status()["records"]["written"] > self.count, "the job to resume")
            time.sleep(1)
            cpu, written = cpu_seconds_of(process.pid), process_figure(process.pid, "io", "wchar")
            for _ in range(CHECKPOINTS):
                update()
                time.sleep(0.6)
            cpu = cpu_seconds_of(process.pid) - cpu
            written = process_figure(process.pid, "io", "wchar") - written
        return cpu * 1000 / CHECKPOINTS, written / 1024 / CHECKPOINTS


def measure(rig: Rig, report: Report) -> None:
    figures = ["Bare flush and unlock, ms", "Lock, ms", "Checkpoint, CPU ms", "Checkpoint, KiB"]
    report.table(["Captured tables"], figures)
    rig.server.sql("CREATE DATABASE many")
    create = "CREATE TABLE many.t{} (id INT PRIMARY KEY, n INT) SELECT 1 AS id, 0 AS n;"
    checkpoints = []
    for made, count in pairwise([0, FEW, max(FEW, MANY // rig.shrink)]):
        rig.server.sql("".join(create.format(i) for i in range(made, count)))
        rig.settle()
        tables = Tables(rig, count)
        runs = [
            (tables.bare_flush_ms(), tables.lock_ms(), *tables.checkpoint()) for _ in range(RUNS)
        ]
        medians = list(map(statistics.median, zip(*runs, strict=True)))
        report.row([f"{count:,}", *(f"{figure:.1f}" for figure in medians)])
        checkpoints.append(medians[2:])
    (few_ms, few_kib), (many_ms, many_kib) = checkpoints
    report.at_most(f"A checkpoint among {count:,} tables: times the CPU", many_ms / few_ms, 1.5)
    report.at_most(f"A checkpoint among {count:,} tables: times the bytes", many_kib / few_kib, 1.1)
