"""Loading a second MySQL and a PostgreSQL, and then applying the oltp stream to them.

The targets are judged on a table with only its key. Then the job runs again with three indexes."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from throwaway import Server, throwaway_server

from bench.cost import RUNS, Command, Cost, require_count, run_timed, typical
from bench.entrants import login, pipe
from bench.report import Report, Result
from bench.rig import ORDERS, SERVER_OPTIONS, Rig
from bench.throughput import TRANSACTIONS

POSTGRESQL_OPTIONS = ["-c", "shared_buffers=2GB", "-c", "fsync=off", "-c", "max_wal_size=8GB"]
LOAD_MYSQL, APPLY_MYSQL = "load MySQL", "oltp to MySQL"
LOAD_POSTGRESQL, APPLY_POSTGRESQL = "load PostgreSQL", "oltp to PostgreSQL"
OURS, DUMP, REPLAY, COPY = (
    "tailrace",
    "`mysqldump \\| mysql`",
    "`mysqlbinlog \\| mysql`",
    "bare COPY",
)
INDEXED = "tailrace, with three indexes"
# One in random order, one that the updates change, and one on text.
INDEXES = "ADD KEY (customer_id), ADD KEY (status, created), ADD KEY (email)"
# The same text from all three servers, for any two tables with the same orders.
TOTALS = "SELECT CONCAT(COUNT(*), ' ', SUM(id), ' ', SUM(amount)) FROM {}.orders"


@dataclass
class Course:
    """The database `start` has the orders as loaded, and `live` has had the stream too."""

    rig: Rig
    mysql: Server
    postgresql: Server
    first_file: str  # of the stream

    def psql(self, script: str) -> Command:
        return [*self.postgresql.client_command(), "-c", script]

    def ask_postgresql(self, script: str) -> str:
        return subprocess.check_output(self.psql(script), text=True).strip()

    def check(self, who: str, held: str, source: str) -> None:
        wanted = self.rig.server.sql(TOTALS.format(source))[0][0]
        require_count(who, int(held.split()[0]), int(wanted.split()[0]))
        if held != wanted:
            raise SystemExit(f"{who} left the totals {held}, not {wanted}")

    def into_mysql(self, who: str, command: Command, source: str) -> Cost:
        if source == "start":
            self.mysql.sql("DROP DATABASE IF EXISTS live; CREATE DATABASE live")
            self.mysql.sql("FLUSH BINARY LOGS; PURGE BINARY LOGS BEFORE NOW()")
        self.rig.settle(self.mysql)
        cost, _ = run_timed(command)
        self.check(who, self.mysql.sql(TOTALS.format("live"))[0][0], source)
        return cost

    def into_postgresql(self, who: str, command: Command, source: str) -> Cost:
        self.ask_postgresql("CHECKPOINT")
        cost, _ = run_timed(command)
        self.check(who, self.ask_postgresql(TOTALS.format("live")), source)
        return cost

    def piped(self, tool: str, *arguments: str) -> Command:
        reader = [*login(self.rig.server, tool), *arguments]
        writer = [*login(self.mysql, ""), "--binary-mode", "live"]
        return pipe(reader, writer)

    def ours(self, source: str, sink: str, *options: str) -> Command:
        tail = ["--mode", "tail", "--from", f"{self.first_file}:4", "--until-caught-up"]
        mode = ["--mode", "snapshot"] if source == "start" else tail
        job = self.rig.job(f"{source}.orders", sink, "--set", "sink.tls.mode=disabled")
        return job.command(*mode, *options)

    def our_round(self) -> dict[str, Cost]:
        to_mysql = f"{self.mysql.url}/live"
        to_postgresql = (self.postgresql.url, "--set", "sink.schema=live")
        self.ask_postgresql("SET client_min_messages = warning; DROP TABLE IF EXISTS live.orders")
        return {
            LOAD_MYSQL: self.into_mysql(OURS, self.ours("start", to_mysql), "start"),
            APPLY_MYSQL: self.into_mysql(OURS, self.ours("live", to_mysql), "live"),
            LOAD_POSTGRESQL: self.load_postgresql(self.ours("start", *to_postgresql)),
            APPLY_POSTGRESQL: self.into_postgresql(OURS, self.ours("live", *to_postgresql), "live"),
        }

    def load_postgresql(self, command: Command) -> Cost:
        """Also exports the loaded rows, for the bare COPY."""
        cost = self.into_postgresql(OURS, command, "start")
        self.ask_postgresql(f"\\copy live.orders TO '{self.rig.server.home / 'orders.copy'}'")
        return cost

    def indexed_round(self) -> dict[tuple[str, str], Cost]:
        """The loads include building the indexes, and the stream has to maintain them."""
        costs = {(work, INDEXED): cost for work, cost in self.our_round().items()}
        in_mysql = self.mysql.sql("""SELECT COUNT(DISTINCT INDEX_NAME)
            FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = 'live' AND NON_UNIQUE""")[0][0]
        in_postgresql = self.ask_postgresql(
            "SELECT COUNT(*) FROM pg_index WHERE indrelid = 'live.orders'::regclass "
            "AND NOT indisunique"
        )
        if {int(in_mysql), int(in_postgresql)} != {INDEXES.count("KEY")}:
            raise SystemExit(f"{OURS} built {in_mysql} and {in_postgresql} indexes")
        return costs

    def round(self) -> dict[tuple[str, str], Cost]:
        costs = {(work, OURS): cost for work, cost in self.our_round().items()}
        dump = self.piped("dump", "--single-transaction", "start", "orders")
        costs[LOAD_MYSQL, DUMP] = self.into_mysql(DUMP, dump, "start")
        replay = self.piped("binlog", "-R", "--to-last-log", self.first_file)
        costs[APPLY_MYSQL, REPLAY] = self.into_mysql(REPLAY, replay, "live")
        self.ask_postgresql("TRUNCATE live.orders")
        copy = self.psql(f"\\copy live.orders FROM '{self.rig.server.home / 'orders.copy'}'")
        costs[LOAD_POSTGRESQL, COPY] = self.into_postgresql(COPY, copy, "start")
        return costs


def prepare(rig: Rig, rows: int, transactions: int) -> str:
    workload = Path(__file__).with_name("orders.sql").read_text()
    rig.server.sql(f"CREATE DATABASE live; USE live;\n{workload}\nCALL bulk({rows})")
    rig.server.sql("""SET sql_log_bin = 0; CREATE DATABASE start;
        CREATE TABLE start.orders LIKE live.orders;
        INSERT INTO start.orders SELECT * FROM live.orders;
        ANALYZE TABLE start.orders; FLUSH BINARY LOGS""")
    first_file = rig.server.sql("SHOW BINARY LOGS")[-1][0]
    rig.server.sql(f"CALL live.oltp({transactions})")
    rig.settle()
    return first_file


def add_indexes(rig: Rig) -> None:
    """Unlogged, so that the stream stays the same."""
    rig.server.sql(f"""SET sql_log_bin = 0;
        ALTER TABLE start.orders {INDEXES}; ALTER TABLE live.orders {INDEXES}""")
    rig.settle()


def judge(report: Report, costs: dict[tuple[str, str], Cost]) -> None:
    for work, theirs, target in [
        (LOAD_MYSQL, (LOAD_MYSQL, DUMP), 1.5),
        (APPLY_MYSQL, (APPLY_MYSQL, REPLAY), 3),
        (APPLY_POSTGRESQL, (APPLY_MYSQL, REPLAY), 3),
    ]:
        speed = costs[theirs].seconds / costs[work, OURS].seconds
        report.at_least(f"{work}: {theirs[1]}'s time over ours", speed, target)
    ratio = costs[LOAD_POSTGRESQL, OURS].seconds / costs[LOAD_POSTGRESQL, COPY].seconds
    report.at_most(f"{LOAD_POSTGRESQL}: our time over a bare COPY's", ratio, 1.3)
    peak = max(cost.peak_mib for (_, who), cost in costs.items() if who == OURS)
    report.at_most("peak MiB to a database", peak, 96)


def measure(rig: Rig, report: Report) -> None:
    # Less of both, since the peers' pipes take minutes even for this.
    rows, transactions = rig.rows(ORDERS // 10), rig.rows(TRANSACTIONS // 10)
    first_file = prepare(rig, rows, transactions)
    with (
        throwaway_server(*SERVER_OPTIONS) as mysql,
        throwaway_server(*POSTGRESQL_OPTIONS, kind="postgresql") as postgresql,
    ):
        course = Course(rig, mysql, postgresql, first_file)
        rounds = [course.round() for _ in range(RUNS)]
        add_indexes(rig)
        rounds = [each | course.indexed_round() for each in rounds]
    costs = {race: typical([each[race] for each in rounds]) for race in rounds[0]}
    report.begin_results()
    for (work, who), cost in sorted(costs.items(), key=lambda item: item[0][0]):
        report.add(Result(work, who, rows if work.startswith("load") else transactions, cost))
    judge(report, costs)
    rig.server.sql("DROP DATABASE live; DROP DATABASE start")
