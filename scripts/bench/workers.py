"""How soon a standby takes a job over, and what idle jobs cost a worker."""

import itertools
import json
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from bench.cost import Command, cpu_seconds_of, median, process_figure
from bench.report import Report
from bench.rig import Rig, wait_until

IDLE_JOBS = 100
IDLE_SECONDS = 20

Worker = subprocess.Popen[bytes]


class Group:
    """Jobs with default settings, but for TLS. Each has a table of its own."""

    def __init__(self, rig: Rig, jobs: int) -> None:
        self.rig, self.name = rig, rig.new_name()
        self.folder = rig.server.home / self.name
        self.folder.mkdir()
        self.numbers = itertools.count(1)
        script = [f"CREATE DATABASE {self.name}; USE {self.name};"]
        for number in range(jobs):
            script += [f"CREATE TABLE t{number} (id INT PRIMARY KEY) SELECT 0 AS id;"]
            source = {"url": rig.server.url, "tables": [f"{self.name}.t{number}"]}
            job = {"source": source, "source.tls.mode": "disabled", "sink.url": rig.broker_url}
            (self.folder / f"{self.name}-{number}.json").write_text(json.dumps(job))
        rig.server.sql("\n".join(script))

    @contextmanager
    def worker(self) -> Iterator[Worker]:
        """With a state directory that no other has had."""
        state = self.folder / f"worker{next(self.numbers)}"
        log = state.with_suffix(".log")
        command: Command = [self.rig.program, "worker", self.folder, "--group", self.name]
        with (
            log.open("w") as errors,
            subprocess.Popen([*command, "--state", state], stderr=errors) as process,
        ):
            try:
                wait_until(lambda: "the group has" in log.read_text(), f"a worker; see {log}")
                yield process
            finally:
                process.terminate()

    def jobs(self) -> list[Any]:
        command: Command = [self.rig.program, "status", "--json", "--group", self.name]
        lines = subprocess.check_output([*command, "--sink", self.rig.broker_url]).splitlines()
        return [job for line in lines for job in json.loads(line)["jobs"]]

    def await_idle(self, count: int) -> None:
        def is_idle() -> bool:
            time.sleep(0.5)
            return (
                sum(job["phase"] == "streaming" and not job["lagMs"] for job in self.jobs())
                == count
            )

        wait_until(is_idle, "the jobs to catch up")

    def await_row(self, consumer: Consumer, key: int) -> None:
        while message := consumer.poll(60):
            if json.loads(message.key() or b"{}").get("id") == key:
                return
        sys.exit("no standby has taken the job over")


def takeover_seconds(rig: Rig, number: signal.Signals) -> float:
    """From the signal to the leader, until a row that is written after its exit can be read."""
    group = Group(rig, 1)
    with ExitStack() as stack:
        active, _ = stack.enter_context(group.worker()), stack.enter_context(group.worker())
        group.await_idle(1)
        consumer = stack.enter_context(closing(rig.consumer()))
        consumer.assign([TopicPartition(f"{group.name}-0.{group.name}.t0", 0, OFFSET_BEGINNING)])
        group.await_row(consumer, 0)
        connection = stack.enter_context(closing(rig.connect()))
        start = time.perf_counter()
        active.send_signal(number)
        active.wait()
        connection.query(f"INSERT INTO {group.name}.t0 VALUES (1)")
        group.await_row(consumer, 1)
        return time.perf_counter() - start


def children_of(pid: int) -> list[int]:
    listed = Path(f"/proc/{pid}/task/{pid}/children").read_text()
    return [int(child) for child in listed.split()]


def mib(pids: list[int], name: str) -> float:
    return sum(process_figure(pid, "smaps_rollup", name) for pid in pids) / 1024


def count_sockets(pid: int) -> int:
    return sum(str(fd.readlink()).startswith("socket:") for fd in Path(f"/proc/{pid}/fd").iterdir())


def measure_idle(rig: Rig, report: Report) -> None:
    count = max(1, IDLE_JOBS // rig.shrink)
    group = Group(rig, count)
    rig.server.sql("SET GLOBAL max_connections = 1000")
    start = time.perf_counter()
    with group.worker() as worker:
        group.await_idle(count)
        start_s = time.perf_counter() - start
        time.sleep(5)
        parts = {"The worker": [worker.pid], f"Its {count} idle jobs": children_of(worker.pid)}
        before = {pid: cpu_seconds_of(pid) for pids in parts.values() for pid in pids}
        time.sleep(IDLE_SECONDS)
        used = {pid: cpu_seconds_of(pid) - seconds for pid, seconds in before.items()}
        report.table([""], ["MiB", "MiB resident", "% of a core", "Threads", "Sockets"])
        for name, pids in parts.items():
            figures = [
                f"{mib(pids, 'Pss'):,.0f}",
                f"{mib(pids, 'Rss'):,.0f}",
                f"{100 * sum(used[pid] for pid in pids) / IDLE_SECONDS:.1f}",
                f"{sum(process_figure(pid, 'status', 'Threads') for pid in pids):,}",
                f"{sum(map(count_sockets, pids)):,}",
            ]
            report.row([name, *figures])
        report.at_most(f"A worker with {count} idle jobs, MiB", mib(list(used), "Pss"), 1536)
        with group.worker():
            group.await_idle(count)
            start = time.perf_counter()
            worker.terminate()
            worker.wait()
            group.await_idle(count)
            report.say(
                f"\nAs new jobs they were all following after {start_s:.0f} s, and half of them "
                f"were handed over in {time.perf_counter() - start:.0f} s."
            )


def measure(rig: Rig, report: Report) -> None:
    killed = median(lambda: takeover_seconds(rig, signal.SIGKILL))
    stopped = median(lambda: takeover_seconds(rig, signal.SIGTERM))
    report.at_most("Takeover after SIGKILL, seconds", killed, 15)
    report.at_most("Takeover after SIGTERM, seconds", stopped, 3)
    measure_idle(rig, report)
