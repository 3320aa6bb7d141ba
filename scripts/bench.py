"""make bench: speed beside mysqlbinlog and mysqldump, peak memory, and how long writers stall."""

import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pymysql
from throwaway import SCRIPTS, Server, servers, throwaway_server

RUNS = 3
BULK_ROWS = 2_000_000
OLTP_TRANSACTIONS = 500_000
MANY_TABLES = 2_000
WRITERS = 4
RATE_LIMITS = [
    {"record": 100},
    {"record": 200_000},
    {"byte": 10**7},
    {"record": 9000, "byte": 10**6},
]

Command = Sequence[str | Path]


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float


def measure(command: Command, report: Path) -> Cost:
    # Through GNU time, because a child of this process would start with Python's peak memory.
    timed = ["/usr/bin/time", "-o", report, "-f", "%U %S %M", *command]
    start = time.perf_counter()
    done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    user, system, peak_kib = map(float, report.read_text().split())
    return Cost(seconds, user + system, peak_kib / 1024)


def typical(run: Callable[[], Cost]) -> Cost:
    costs = [run() for _ in range(RUNS)]
    return Cost(
        statistics.median(cost.seconds for cost in costs),
        statistics.median(cost.cpu_seconds for cost in costs),
        max(cost.peak_mib for cost in costs),
    )


def print_row(work: str, who: str, rows: int, cost: Cost, peer: Cost) -> None:
    print(
        f"| {work} | {who} | {cost.seconds:.2f} | {rows / cost.seconds:,.0f} "
        f"| {cost.cpu_seconds:.2f} | {cost.peak_mib:.0f} | {peer.seconds / cost.seconds:.1f} |",
        flush=True,
    )


class Bench:
    def __init__(self, program: Path, server: Server) -> None:
        self.program = program
        self.server = server
        self.state = server.home / "state"
        self.saved = server.home / "saved"

    def tailrace(self, tables: str, *options: str) -> Cost:
        job = ["--source", self.server.url, "--tables", tables, "--set", "source.tls.mode=disabled"]
        command: Command = [self.program, "run", "--state", self.state, *job, *options]
        return measure(command, self.server.home / "time")

    def timed_run(self, rows: int, *options: str) -> Cost:
        """From the saved state if there is one, checking that every row was delivered."""
        shutil.rmtree(self.state, ignore_errors=True)
        if self.saved.exists():
            shutil.copytree(self.saved, self.state)
        cost = self.tailrace("bench.orders", *options)
        status = subprocess.check_output([self.program, "status", "--json", "--state", self.state])
        written = json.loads(status)["records"]["written"]
        if written != rows:
            sys.exit(f"tailrace wrote {written:,} events, not {rows:,}")
        return cost

    def peer(self, name: str, *arguments: str) -> Cost:
        mariadb = self.server.kind == "mariadb"
        program = Path(servers("bin", self.server.kind)) / (
            name.replace("mysql", "mariadb-") if mariadb else name
        )
        login = ["--no-defaults", "-h127.0.0.1", f"-P{self.server.port}", "-uroot"]
        login.append("--skip-ssl" if mariadb else "--ssl-mode=DISABLED")
        return typical(lambda: measure([program, *login, *arguments], self.server.home / "time"))

    def tail(self, work: str, rows: int) -> None:
        self.server.sql("FLUSH BINARY LOGS")
        first_file = self.server.sql("SHOW BINARY LOGS")[-1][0]
        options = ["--mode", "tail", "--until-caught-up"]
        shutil.rmtree(self.state, ignore_errors=True)
        self.tailrace("bench.orders", *options)
        self.state.rename(self.saved)
        self.server.sql(f"CALL bench.{work}({rows})")
        self.settle()
        verbose = ["-R", "-v", "--base64-output=DECODE-ROWS", "--to-last-log", first_file]
        peer = self.peer("mysqlbinlog", *verbose)
        print_row(f"tail, {work}", "`mysqlbinlog -v`", rows, peer, peer)
        ours = typical(lambda: self.timed_run(rows, *options))
        print_row(f"tail, {work}", "tailrace", rows, ours, peer)
        shutil.rmtree(self.saved)

    def settle(self) -> None:
        """Lets the server finish flushing, which would otherwise be timed too."""
        deadline = time.monotonic() + 60
        query = "SHOW GLOBAL STATUS LIKE 'Innodb_buffer_pool_pages_dirty'"
        while int(self.server.sql(query)[0][1]) > 100 and time.monotonic() < deadline:
            time.sleep(1)
        os.sync()

    def snapshot(self) -> None:
        rows = int(self.server.sql("SELECT COUNT(*) FROM bench.orders")[0][0])
        peer = self.peer("mysqldump", "--single-transaction", "bench", "orders")
        print_row("snapshot", "`mysqldump`", rows, peer, peer)
        ours = typical(lambda: self.timed_run(rows, "--mode", "snapshot"))
        print_row("snapshot", "tailrace", rows, ours, peer)

    def limits(self) -> None:
        """From the first event's time to the last's, for a few seconds of a copy."""
        output = self.server.home / "limited.jsonl"
        print("\nShare of the tighter rate limit that a copy reaches:")
        for limits in RATE_LIMITS:
            shares = []
            for channels in (1, 8):
                shutil.rmtree(self.state)
                output.unlink(missing_ok=True)
                settings = [f"--set=speed.{name}={value}" for name, value in limits.items()]
                job = ["--source", self.server.url, "--tables", "bench.orders", *settings]
                job += [f"--sink=file:{output}", f"--set=speed.channel={channels}"]
                command: Command = ["timeout", "5", self.program, "run", "--state", self.state]
                subprocess.run([*command, *job], stderr=subprocess.DEVNULL)
                lines = output.read_bytes().splitlines(keepends=True)
                seconds = (json.loads(lines[-1])["ts_ms"] - json.loads(lines[0])["ts_ms"]) / 1000
                amounts = {"record": len(lines), "byte": sum(map(len, lines))}
                share = max(amounts[name] / seconds / value for name, value in limits.items())
                shares.append(f"{share:.1%} on {channels}")
            print(f"  {limits}: {', '.join(shares)} channels", flush=True)

    def write_until(self, stop: threading.Event, table: int, waits: list[float]) -> None:
        login = {"host": "127.0.0.1", "port": self.server.port, "user": "root"}
        with pymysql.connect(**login, autocommit=True) as connection:
            while not stop.wait(0.001):
                start = time.perf_counter()
                connection.cursor().execute(f"UPDATE many.t{table} SET n = n + 1")
                waits.append(time.perf_counter() - start)

    def longest_wait_ms(self, during: Callable[[], object]) -> float:
        # A lock costs most when the server has every table open, and has to close them.
        self.server.sql("".join(f"SELECT * FROM many.t{i};" for i in range(MANY_TABLES)))
        stop = threading.Event()
        waits: list[float] = []
        writers = [
            threading.Thread(target=self.write_until, args=(stop, table, waits))
            for table in range(WRITERS)
        ]
        for writer in writers:
            writer.start()
        try:
            time.sleep(0.3)
            during()
        finally:
            stop.set()
            for writer in writers:
                writer.join()
        return max(waits) * 1000

    def stall(self) -> None:
        create = "CREATE TABLE t{} (id INT PRIMARY KEY, n INT) SELECT 1 AS id, 0 AS n;"
        tables = "".join(create.format(i) for i in range(MANY_TABLES))
        self.server.sql(f"CREATE DATABASE many; USE many; {tables}")
        self.settle()
        shutil.rmtree(self.state)
        work: dict[str, Callable[[], object]] = {
            "nothing": lambda: time.sleep(3),
            "a snapshot": lambda: self.tailrace("many.*", "--mode", "snapshot"),
        }
        print(f"\nLongest UPDATE among {WRITERS} writers, with {MANY_TABLES:,} tables open:")
        for name, during in work.items():
            waits = ", ".join(f"{self.longest_wait_ms(during):.0f}" for _ in range(RUNS))
            print(f"  during {name}: {waits} ms", flush=True)


def main() -> None:
    options = ["--innodb-buffer-pool-size=2G", "--sync-binlog=0"]
    with throwaway_server(*options, "--innodb-flush-log-at-trx-commit=0") as server:
        server.sql("CREATE DATABASE bench; USE bench;\n" + (SCRIPTS / "bench.sql").read_text())
        bench = Bench(Path(sys.argv[1]).resolve(), server)
        version = server.sql("SELECT VERSION()")[0][0]
        print(
            f"Server {version}, {os.cpu_count()} {platform.machine()} cores; medians of {RUNS}.\n"
        )
        print("| Work | Program | Seconds | Rows/s | CPU seconds | Peak MiB | Times the peer |")
        print("|---|---|--:|--:|--:|--:|--:|", flush=True)
        bench.tail("bulk", BULK_ROWS)
        bench.tail("oltp", OLTP_TRANSACTIONS)
        bench.snapshot()
        bench.limits()
        bench.stall()


if __name__ == "__main__":
    main()
