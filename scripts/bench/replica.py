"""A backlog of sysbench's transactions, applied to a second MySQL by the job and by replication."""

import subprocess
import time
from dataclasses import dataclass

from throwaway import Server, throwaway_server

from bench.cost import RUNS, Cost, run_timed, typical
from bench.entrants import login, pipe
from bench.report import Report, Result
from bench.rig import SERVER_OPTIONS, Rig

TABLES = [f"sbtest{number}" for number in range(1, 5)]
TABLE_ROWS, CLIENTS = 50_000, 8
# The transactions in each backlog, and the changed rows in each of those.
WORKLOADS = {"oltp_write_only": (30_000, 4), "oltp_update_index": (60_000, 1)}
OURS, REPLICA = "tailrace", "MySQL's replica"


def sysbench(rig: Rig, workload: str, *arguments: str) -> None:
    server = ["--mysql-host=127.0.0.1", f"--mysql-port={rig.server.port}", "--mysql-user=root"]
    sizes = [f"--tables={len(TABLES)}", f"--table-size={rig.rows(TABLE_ROWS)}"]
    command = ["sysbench", workload, *server, "--mysql-db=sbtest", *sizes, "--rand-seed=1"]
    subprocess.run([*command, *arguments], stdout=subprocess.DEVNULL, check=True)


def checksums(server: Server) -> list[list[str]]:
    return server.sql(f"USE sbtest; CHECKSUM TABLE {', '.join(TABLES)}")


@dataclass
class Backlog:
    """The database `sbstart` has the tables as they were before it."""

    rig: Rig
    target: Server
    file: str  # of the binlog, which has just the backlog
    end: str

    def reset_target(self) -> None:
        self.target.sql("DROP DATABASE IF EXISTS sbtest; CREATE DATABASE sbtest")
        dump = [*login(self.rig.server, "dump"), "sbstart"]
        subprocess.run(pipe(dump, [*login(self.target, ""), "sbtest"]), check=True)
        self.rig.settle(self.target)

    def check(self, who: str) -> None:
        if checksums(self.target) != checksums(self.rig.server):
            raise SystemExit(f"{who} left other rows than the source has")

    def apply_by_job(self) -> Cost:
        self.reset_target()
        job = self.rig.job("sbtest.*", f"{self.target.url}/sbtest", "--set=sink.tls.mode=disabled")
        tail = ["--mode", "tail", "--from", f"{self.file}:4", "--until-caught-up"]
        cost, _ = run_timed(job.command(*tail))
        self.check(OURS)
        return cost

    def apply_by_replica(self) -> Cost:
        """Only the time is measured."""
        self.reset_target()
        self.target.sql(f"""CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1',
            SOURCE_PORT = {self.rig.server.port}, SOURCE_USER = 'root', GET_SOURCE_PUBLIC_KEY = 1,
            SOURCE_LOG_FILE = '{self.file}', SOURCE_LOG_POS = 4""")
        began = time.perf_counter()
        self.target.sql(f"START REPLICA; DO SOURCE_POS_WAIT('{self.file}', {self.end}, 900)")
        seconds = time.perf_counter() - began
        self.target.sql("STOP REPLICA; RESET REPLICA ALL")
        self.check(REPLICA)
        return Cost(seconds, 0, 0)


def make_backlog(rig: Rig, target: Server, workload: str, transactions: int) -> Backlog:
    copies = (
        f"CREATE TABLE {table} LIKE sbtest.{table}; INSERT INTO {table} TABLE sbtest.{table};"
        for table in TABLES
    )
    rig.server.sql(f"""SET sql_log_bin = 0; DROP DATABASE IF EXISTS sbstart;
        CREATE DATABASE sbstart; USE sbstart; {"".join(copies)} FLUSH BINARY LOGS""")
    sysbench(rig, workload, f"--threads={CLIENTS}", f"--events={transactions}", "--time=0", "run")
    rig.settle()
    file, end = rig.server.sql("SHOW BINARY LOGS")[-1][:2]
    return Backlog(rig, target, file, end)


def measure(rig: Rig, report: Report) -> None:
    if rig.server.kind == "mariadb":
        report.say("\nThe race with MySQL's replica is skipped, since MariaDB stands in.")
        return
    rig.server.sql("CREATE DATABASE sbtest")
    sysbench(rig, "oltp_write_only", "prepare")
    report.begin_results()
    with throwaway_server(*SERVER_OPTIONS, "--server-id=2") as target:
        for workload, (full_size, rows_each) in WORKLOADS.items():
            transactions, work = rig.rows(full_size), f"`{workload}` to MySQL"
            backlog = make_backlog(rig, target, workload, transactions)
            turns = [(backlog.apply_by_job(), backlog.apply_by_replica()) for _ in range(RUNS)]
            ours, theirs = (typical(costs) for costs in zip(*turns, strict=True))
            report.add_time(work, REPLICA, transactions * rows_each, theirs.seconds)
            report.add(Result(work, OURS, transactions * rows_each, ours))
            report.at_least(f"{work}: {REPLICA}'s time over ours", theirs.seconds / ours.seconds, 2)
    rig.server.sql("DROP DATABASE sbtest; DROP DATABASE IF EXISTS sbstart")
