"""The sink clickhouse:// beside the format flat, piped into the same engine as JSONEachRow."""

import http.client
import subprocess
import time
import urllib.parse
from dataclasses import dataclass

from throwaway import Server, throwaway_server

from bench.cost import RUNS, Cost, require_count, run_timed, typical
from bench.report import Report, Result
from bench.rig import Job, Rig
from bench.throughput import TRANSACTIONS

MOST_MIB = 128
FLAT_TABLE = """CREATE OR REPLACE TABLE default.flat (id UInt64, customer_id Int32,
    status LowCardinality(String), quantity Int16, amount Decimal(12, 2), weight Nullable(Float64),
    sku String, email String, note Nullable(String), due Nullable(Date32),
    created DateTime64(3, 'UTC'), updated DateTime64(6, 'UTC'),
    __seq UInt64 CODEC(Delta, LZ4), __deleted UInt8)
    ENGINE = ReplacingMergeTree(__seq, __deleted) ORDER BY id
    SETTINGS fsync_after_insert = 1, fsync_part_directory = 1"""
FLAT_INSERT = """INSERT INTO default.flat SETTINGS async_insert = 0,
    date_time_input_format = 'best_effort' FORMAT JSONEachRow"""


@dataclass
class Engine:
    server: Server

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.server.port, blocksize=1 << 20)

    def sql(self, statement: str) -> str:
        connection = self.connect()
        connection.request("POST", "/", statement)
        return self.answer(connection)

    def answer(self, connection: http.client.HTTPConnection) -> str:
        response = connection.getresponse()
        text = response.read().decode()
        connection.close()
        if response.status != 200:
            raise RuntimeError(text)
        return text

    def finish(self, table: str) -> int:
        """Counts the rows, and drops the table, whose merges would otherwise slow the next run."""
        rows = int(self.sql(f"SELECT count() FROM {table} FINAL"))
        self.sql(f"DROP TABLE {table} SYNC")
        return rows


def run_direct(engine: Engine, job: Job, table: str, changes: int) -> tuple[Cost, int]:
    cost, _ = run_timed(job.command())
    require_count("tailrace", job.status()["records"]["written"], changes)
    return cost, engine.finish(f"{job.name}.{table}")


def run_piped(engine: Engine, job: Job, rows: int) -> Cost:
    """Only the time is measured. The engine reads the rows as they come, in one INSERT."""
    engine.sql(FLAT_TABLE)
    connection, began = engine.connect(), time.perf_counter()
    with subprocess.Popen(job.command(), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as flat:
        path = "/?" + urllib.parse.urlencode({"query": FLAT_INSERT})
        connection.request("POST", path, flat.stdout, encode_chunked=True)
        engine.answer(connection)
    seconds = time.perf_counter() - began
    require_count("the pipe", engine.finish("default.flat"), rows)
    return Cost(seconds, 0, 0)


def direct_job(rig: Rig, engine: Engine, table: str, *options: str) -> Job:
    job = rig.job(f"bench.{table}", "", *options)
    job.sink = f"{engine.server.url}/{job.name}"
    return job


def race(
    rig: Rig, report: Report, engine: Engine, work: str, table: str, changes: int, traffic: str = ""
) -> None:
    options = ["--mode", "tail", "--until-caught-up"] if traffic else ["--mode", "snapshot"]
    direct = [direct_job(rig, engine, table, *options) for _ in range(RUNS)]
    piped = [rig.job(f"bench.{table}", "-", "--format", "flat", *options) for _ in range(RUNS)]
    if traffic:
        for job in direct + piped:
            job.catch_up()
        rig.server.sql(traffic)
    rig.settle()
    turns = []
    for job, pipe in zip(direct, piped, strict=True):
        cost, rows = run_direct(engine, job, table, changes)
        turns.append((cost, run_piped(engine, pipe, rows)))
    ours, theirs = (typical(costs) for costs in zip(*turns, strict=True))
    report.add(Result(f"{work} to ClickHouse", "clickhouse://", changes, ours))
    report.add_time(f"{work} to ClickHouse", "flat, piped", changes, theirs.seconds)
    report.at_least(f"{work} to ClickHouse: times the piped rate", theirs.seconds / ours.seconds, 2)
    report.at_most(f"{work} to ClickHouse: peak MiB", ours.peak_mib, MOST_MIB)


def compare_memory(rig: Rig, report: Report, engine: Engine) -> None:
    """The smaller copy must fill several commits, so the larger has each order ten times."""
    rows = rig.count("bench.orders") // 2
    rig.server.sql(f"""USE bench; SET sql_log_bin = 0; CREATE TABLE once LIKE orders;
        INSERT INTO once SELECT * FROM orders ORDER BY id LIMIT {rows};
        CREATE TABLE tenfold LIKE once;
        ALTER TABLE tenfold ADD copy TINYINT FIRST, DROP PRIMARY KEY, ADD PRIMARY KEY (copy, id);
        {"".join(f"INSERT INTO tenfold SELECT {n}, once.* FROM once;" for n in range(10))}""")
    peaks = []
    for table, count in (("once", rows), ("tenfold", 10 * rows)):
        cost, _ = run_direct(
            engine, direct_job(rig, engine, table, "--mode", "snapshot"), table, count
        )
        report.add(Result(f"snapshot, {table} (one run)", "clickhouse://", count, cost))
        peaks.append(cost.peak_mib)
    rig.server.sql("SET sql_log_bin = 0; DROP TABLE bench.once, bench.tenfold")
    growth = peaks[1] / peaks[0]
    report.at_most("snapshot to ClickHouse of ten times the rows: times the memory", growth, 1.1)


def measure(rig: Rig, report: Report) -> None:
    rig.need_orders()
    rows = rig.count("bench.orders")
    report.begin_results()
    with throwaway_server(kind="clickhouse") as server:
        engine = Engine(server)
        race(rig, report, engine, "snapshot", "orders", rows)
        compare_memory(rig, report, engine)
        transactions = rig.rows(TRANSACTIONS)
        race(
            rig,
            report,
            engine,
            "tail, oltp",
            "orders",
            transactions,
            f"CALL bench.oltp({transactions})",
        )
