"""The server, the broker and the programs that the benchmark works with."""

import itertools
import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import confluent_kafka
import pymysql
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from throwaway import Server

from bench.cost import Command, run_timed

ORDERS = 2_000_000
SERVER_OPTIONS = [
    "--innodb-buffer-pool-size=2G",
    "--sync-binlog=0",
    "--innodb-flush-log-at-trx-commit=0",
]
TO_NULL = "file:/dev/null"


def wait_until(is_done: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + 120
    while not is_done():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(0.1)


def has_leader(consumer: confluent_kafka.Consumer, topic: str) -> bool:
    try:
        return bool(consumer.get_watermark_offsets(confluent_kafka.TopicPartition(topic, 0)))
    except confluent_kafka.KafkaException:
        return False


class Rig:
    def __init__(
        self, build: Path, server: Server, broker_url: str, has_debezium: bool, shrink: int
    ) -> None:
        self.program = build / "tailrace"
        self.limits = build / "bench-limits"
        self.server = server
        self.broker_url = broker_url
        self.broker = broker_url.removeprefix("kafka://")
        self.has_debezium = has_debezium
        self.shrink = shrink
        self.admin = AdminClient({"bootstrap.servers": self.broker, "log_level": 0})
        self.numbers = itertools.count()
        self.load_workload("bench")

    def load_workload(self, database: str) -> None:
        workload = Path(__file__).with_name("orders.sql").read_text()
        self.server.sql(f"CREATE DATABASE {database}; USE {database};\n{workload}")

    def describe(self) -> str:
        cpu = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0]
        return (
            f"Server {self.server.sql('SELECT VERSION()')[0][0]}, on {os.cpu_count()} cores of "
            f"{cpu.strip().lstrip(': ') or platform.machine()}."
        )

    def rows(self, full_size: int) -> int:
        """In whole thousands, as the workloads are written."""
        return max(1, full_size // self.shrink // 1000) * 1000

    def new_name(self) -> str:
        return f"job{next(self.numbers)}"

    def connect(self) -> Any:
        port = self.server.port
        return pymysql.connect(host="127.0.0.1", port=port, user="root", autocommit=True)

    def count(self, table: str) -> int:
        return int(self.server.sql(f"SELECT COUNT(*) FROM {table}")[0][0])

    def need_orders(self) -> None:
        if not self.count("bench.orders"):
            self.server.sql(f"CALL bench.bulk({self.rows(ORDERS)})")
            self.settle()

    def settle(self, other: Server | None = None) -> None:
        """Lets the server finish flushing, which would otherwise be timed too."""
        deadline = time.monotonic() + 60
        query = "SHOW GLOBAL STATUS LIKE 'Innodb_buffer_pool_pages_dirty'"
        while int((other or self.server).sql(query)[0][1]) > 100 and time.monotonic() < deadline:
            time.sleep(1)
        os.sync()

    @contextmanager
    def topic(self, name: str) -> Iterator[str]:
        """An empty one, with one partition."""
        if name not in self.admin.list_topics().topics:  # a job makes its own as it starts
            self.admin.create_topics([NewTopic(name, 1)])[name].result()
        with closing(self.consumer()) as consumer:
            wait_until(lambda: has_leader(consumer, name), f"the topic {name}")
        yield name
        self.admin.delete_topics([name])[name].result()

    def consumer(self) -> confluent_kafka.Consumer:
        settings = {"isolation.level": "read_committed", "enable.auto.commit": False}
        return confluent_kafka.Consumer(
            {"bootstrap.servers": self.broker, "group.id": "bench", **settings}
        )

    def count_messages(self, topic: str) -> int:
        return int(subprocess.check_output([self.limits, "consume", self.broker, topic]))

    def job(self, tables: str, sink: str, *options: str) -> "Job":
        return Job(self, self.new_name(), sink, ["--tables", tables, *options])


@dataclass
class Job:
    """A tailrace job with default settings, but for TLS."""

    rig: Rig
    name: str
    sink: str
    options: list[str]

    @property
    def state(self) -> Path:
        return self.rig.server.home / f"{self.name}.state"

    def command(self, *options: str) -> Command:
        source = ["--source", self.rig.server.url, "--set", "source.tls.mode=disabled"]
        naming: Command = ["--name", self.name, "--state", self.state, "--sink", self.sink]
        return [self.rig.program, "run", *source, *naming, *self.options, *options]

    def catch_up(self) -> None:
        run_timed(self.command("--until-caught-up"))

    @contextmanager
    def running(self, *options: str) -> Iterator["subprocess.Popen[bytes]"]:
        """Fails if the job has."""
        log = self.state.with_suffix(".log")
        with (
            log.open("w") as errors,
            subprocess.Popen(
                self.command(*options), stdout=subprocess.PIPE, stderr=errors
            ) as process,
        ):
            try:
                yield process
            finally:
                if process.poll():
                    sys.exit(f"tailrace failed:\n{log.read_text()}")
                process.terminate()

    def ask(self, *words: str) -> bytes:
        """Runs a command that needs only the state."""
        command: Command = [self.rig.program, *words, "--state", self.state]
        return subprocess.check_output(command, stderr=subprocess.DEVNULL)

    def status(self) -> Any:
        return json.loads(self.ask("status", "--json"))
