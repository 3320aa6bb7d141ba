"""The programs that race. Each is made before a tail's traffic, so that it can save its position,
and fails a run in which it does not deliver every row."""

import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from throwaway import Server, servers

from bench.cost import RUNS, Command, Cost, require_count, run_timed
from bench.rig import TO_NULL, Job, Rig


@dataclass
class Work:
    name: str
    table: str
    rows: int
    traffic: str = ""  # for a tail; a snapshot has none
    first_file: str = ""  # of the binlog that the traffic writes

    @property
    def mode(self) -> str:
        return "tail" if self.traffic else "snapshot"


class Entrant(Protocol):
    def run(self) -> Cost: ...


def login(server: Server, tool: str) -> Command:
    """The server's client, or with "dump" or "binlog" that tool, up to its own arguments."""
    mariadb = server.kind == "mariadb"
    name = f"mariadb-{tool}".rstrip("-") if mariadb else f"mysql{tool}"
    options = ["--no-defaults", "-h127.0.0.1", f"-P{server.port}", "-uroot"]
    options.append("--skip-ssl" if mariadb else "--ssl-mode=DISABLED")
    return [Path(servers("bin", server.kind)) / name, *options]


def pipe(reader: Command, writer: Command) -> Command:
    """A command that fails if either side does."""
    line = " | ".join(shlex.join(map(str, side)) for side in (reader, writer))
    return ["bash", "-o", "pipefail", "-c", line]


class ServerTool:
    """mysqlbinlog for a tail and mysqldump for a snapshot."""

    def __init__(self, rig: Rig, work: Work) -> None:
        self.rig, self.work = rig, work
        self.is_checked = False

    def command(self) -> Command:
        work = self.work
        verbose = ["-R", "-v", "--base64-output=DECODE-ROWS", "--to-last-log", work.first_file]
        arguments = verbose if work.traffic else ["--single-transaction", *work.table.split(".")]
        return [*login(self.rig.server, "binlog" if work.traffic else "dump"), *arguments]

    def count_rows(self) -> int:
        """In a run of its own, since the timed ones write to /dev/null."""
        if self.work.traffic:
            command, pattern = self.command(), "^### \\(INSERT\\|UPDATE\\|DELETE\\) "
        else:
            command, pattern = [*self.command(), "--skip-extended-insert"], "^INSERT INTO "
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tool:
            grep = ["env", "LC_ALL=C", "grep", "-ac", pattern]
            return int(subprocess.check_output(grep, stdin=tool.stdout))

    def run(self) -> Cost:
        if not self.is_checked:
            require_count(str(self.command()[0]), self.count_rows(), self.work.rows)
        self.is_checked = True
        return run_timed(self.command())[0]


def run_limit(rig: Rig, wanted: int, *arguments: str | Path) -> Cost:
    cost, output = run_timed([rig.limits, *arguments], stdout=subprocess.PIPE)
    require_count(f"the bare {arguments[0]}", int(output), wanted)
    return cost


@dataclass
class BareRead:
    rig: Rig
    work: Work

    def run(self) -> Cost:
        sizes = {row[0]: row[1] for row in self.rig.server.sql("SHOW BINARY LOGS")}
        file, port = self.work.first_file, str(self.rig.server.port)
        return run_limit(self.rig, int(sizes[file]) - 4, "read", port, file, "4", sizes[file])


@dataclass
class BareFetch:
    """Half of the table on each of two connections."""

    rig: Rig
    work: Work

    def run(self) -> Cost:
        table, rows = self.work.table, self.work.rows
        ((middle,),) = self.rig.server.sql(
            f"SELECT id FROM {table} ORDER BY 1 LIMIT {rows // 2}, 1"
        )
        halves = [f"SELECT * FROM {table} WHERE id {sign} {middle}" for sign in ("<", ">=")]
        return run_limit(self.rig, rows, "fetch", str(self.rig.server.port), *halves)


class Tailrace:
    """To /dev/null. Each run has a job of its own."""

    def __init__(self, rig: Rig, work: Work) -> None:
        self.rig, self.work = rig, work
        self.jobs = [self.new_job() for _ in range(RUNS)]
        for job in self.jobs if work.traffic else []:
            job.catch_up()

    def new_job(self) -> Job:
        return self.rig.job(self.work.table, TO_NULL, "--mode", self.work.mode)

    def run_job(self, job: Job) -> Cost:
        cost, _ = run_timed(job.command(*["--until-caught-up"] * bool(self.work.traffic)))
        require_count("tailrace", job.status()["records"]["written"], self.rows_wanted())
        return cost

    def rows_wanted(self) -> int:
        return self.work.rows

    def run(self) -> Cost:
        return self.run_job(self.jobs.pop())


class TailraceSkipping(Tailrace):
    """Captures a table that the traffic does not touch."""

    def new_job(self) -> Job:
        return self.rig.job("bench._thousand", TO_NULL, "--mode", "tail")

    def rows_wanted(self) -> int:
        return 0


class TailraceToFile(Tailrace):
    def new_job(self) -> Job:
        sink = f"file:{self.rig.server.home / self.rig.new_name()}.jsonl"
        return self.rig.job(self.work.table, sink, "--mode", self.work.mode)

    def run(self) -> Cost:
        job = self.jobs.pop()
        cost = self.run_job(job)
        output = Path(job.sink.removeprefix("file:"))
        lines = subprocess.check_output(["wc", "-l", output]).split()[0]
        require_count("tailrace", int(lines), self.work.rows)
        with output.open("rb") as events:
            sample_of(self.rig, self.work).write_bytes(b"".join(events.readlines(4 << 20)))
        output.unlink()
        return cost


class TailraceToKafka(Tailrace):
    def new_job(self) -> Job:
        return self.rig.job(self.work.table, self.rig.broker_url, "--mode", self.work.mode)

    def run(self) -> Cost:
        job = self.jobs.pop()
        with self.rig.topic(f"{job.name}.{self.work.table}") as topic:
            cost = self.run_job(job)
            require_count("tailrace", self.rig.count_messages(topic), self.work.rows)
        return cost


def sample_of(rig: Rig, work: Work) -> Path:
    return rig.server.home / f"{work.name}.sample"


@dataclass
class BareProduce:
    """Sends real events, so that they compress alike. It runs after TailraceToFile."""

    rig: Rig
    work: Work

    def run(self) -> Cost:
        rig, rows = self.rig, self.work.rows
        with rig.topic(rig.new_name()) as topic:
            sample = sample_of(rig, self.work)
            cost = run_limit(rig, rows, "produce", rig.broker, topic, sample, str(rows))
            require_count("the bare produce", rig.count_messages(topic), rows)
        return cost
