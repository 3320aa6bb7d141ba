"""Debezium's MySQL connector in a standalone Kafka Connect worker, as its users run it."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from confluent_kafka import TopicPartition
from throwaway import servers

from bench.cost import Command, Cost, cpu_seconds_of, process_figure, require_count
from bench.entrants import Work
from bench.rig import Rig

JSON = "org.apache.kafka.connect.json.JsonConverter"
# The heap of Kafka's own start script, with the collector that is meant for throughput.
JAVA = ["java", "-Xms256m", "-Xmx2g", "-XX:+UseParallelGC"]
WORKER = {
    "listeners": "http://127.0.0.1:0",
    "plugin.discovery": "service_load",
    "key.converter": JSON,
    "value.converter": JSON,
    "key.converter.schemas.enable": "false",
    "value.converter.schemas.enable": "false",
    "producer.compression.type": "lz4",
    "producer.batch.size": "1000000",
    "producer.linger.ms": "20",
}
CONNECTOR = {
    "connector.class": "io.debezium.connector.mysql.MySqlConnector",
    "database.hostname": "127.0.0.1",
    "database.user": "root",
    "database.server.id": "4243",
    "database.ssl.mode": "disabled",
    "database.connectionTimeZone": "UTC",
    "driver.allowPublicKeyRetrieval": "true",
    "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
    "schema.history.internal.store.only.captured.tables.ddl": "true",
    "include.schema.changes": "false",
    "tombstones.on.delete": "false",
    "max.batch.size": "8192",
    "max.queue.size": "32768",
    "poll.interval.ms": "10",
    # Each wants a core beside the worker's own two busy threads, and slows it down without one.
    "snapshot.max.threads": str(max(1, min(4, (os.cpu_count() or 1) - 2))),
    "snapshot.max.threads.multiplier": "32",  # or a chunk of the table does not fit in the heap
}
PATIENCE_SECONDS = 900


def write_properties(path: Path, properties: dict[str, str]) -> Path:
    path.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
    return path


class Debezium:
    def __init__(self, rig: Rig, work: Work) -> None:
        self.rig, self.work = rig, work
        self.name = rig.new_name()
        self.home = rig.server.home / self.name
        self.saved = self.home.with_suffix(".saved")
        self.home.mkdir()
        if work.traffic:
            with self.running() as worker:
                self.wait(worker, lambda: "Connected to binlog" in self.log())
                self.wait(worker, (self.home / "offsets").exists)
        shutil.copytree(self.home, self.saved)

    def log(self) -> str:
        return (self.home / "log").read_text(errors="replace")

    def command(self) -> Command:
        saving = not self.saved.exists()
        worker = WORKER | {
            "bootstrap.servers": self.rig.broker,
            "offset.storage.file.filename": str(self.home / "offsets"),
            "offset.flush.interval.ms": "500" if saving else "60000",
        }
        connector = CONNECTOR | {
            "name": self.name,
            "topic.prefix": self.name,
            "database.port": str(self.rig.server.port),
            "table.include.list": self.work.table,
            "schema.history.internal.file.filename": str(self.home / "history"),
            "snapshot.mode": "no_data" if self.work.traffic else "initial",
            "heartbeat.interval.ms": "100" if saving else "0",  # only a record carries an offset
        }
        return [
            *JAVA,
            *("-cp", f"{servers('bin', 'debezium')}/*"),
            "org.apache.kafka.connect.cli.ConnectStandalone",
            write_properties(self.home / "worker.properties", worker),
            write_properties(self.home / "connector.properties", connector),
        ]

    @contextmanager
    def running(self) -> Iterator["subprocess.Popen[bytes]"]:
        with (
            (self.home / "log").open("w") as log,
            subprocess.Popen(self.command(), stdout=log, stderr=log) as worker,
        ):
            try:
                yield worker
            finally:
                worker.terminate()

    def wait(self, worker: "subprocess.Popen[bytes]", is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not is_done():
            if worker.poll() is not None or time.monotonic() > deadline or " ERROR " in self.log():
                sys.exit(f"Debezium failed:\n{self.log()[-4000:]}")
            time.sleep(0.1)

    def run(self) -> Cost:
        """Timed over all but the first tenth of the rows, in which Java starts and compiles."""
        shutil.rmtree(self.home)
        shutil.copytree(self.saved, self.home)
        with self.rig.topic(f"{self.name}.{self.work.table}") as topic:
            with closing(self.rig.consumer()) as consumer, self.running() as worker:

                def produced() -> int:
                    return int(consumer.get_watermark_offsets(TopicPartition(topic, 0))[1])

                self.wait(worker, lambda: produced() > self.work.rows // 10)
                scale = self.work.rows / max(1, self.work.rows - produced())
                start, cpu_before = time.perf_counter(), cpu_seconds_of(worker.pid)
                self.wait(worker, lambda: produced() >= self.work.rows)
                cost = Cost(
                    scale * (time.perf_counter() - start),
                    scale * (cpu_seconds_of(worker.pid) - cpu_before),
                    process_figure(worker.pid, "status", "VmHWM") / 1024,
                )
            require_count("Debezium", self.rig.count_messages(topic), self.work.rows)
        return cost
