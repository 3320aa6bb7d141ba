"""Throwaway servers for the demo and the benchmark, the database driven by its own client."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent


def servers(*arguments: str | Path, stdin: str = "") -> str:
    command = [SCRIPTS / "servers", *arguments]
    done = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout.rstrip("\n")


@dataclass
class Server:
    url: str
    home: Path  # a scratch folder, with the server's own files in server/

    @property
    def kind(self) -> str:
        return (self.home / "server" / "kind").read_text().strip()

    @property
    def port(self) -> int:
        return int((self.home / "server" / "port").read_text())

    def client_command(self) -> list[str | Path]:
        bare = ["-Atq"] if self.kind == "postgresql" else ["--batch", "--skip-column-names"]
        return [SCRIPTS / "servers", "sql", self.home / "server", *bare]

    def sql(self, script: str) -> list[list[str]]:
        output = servers(*self.client_command()[1:], stdin=script)
        return [line.split("\t") for line in output.splitlines()]


@contextmanager
def throwaway_server(*options: str, kind: str = "mysql") -> Iterator[Server]:
    with tempfile.TemporaryDirectory(prefix="tailrace-") as folder:
        home = Path(folder)
        home.chmod(0o711)  # PostgreSQL does not run as root
        try:
            server = Server(servers("start", kind, home / "server", *options), home)
            if kind == "mysql" and server.kind == "mariadb":
                print("micromamba is not on PATH, so MySQL is skipped and MariaDB stands in.")
            yield server
        finally:
            servers("stop", home / "server")


@contextmanager
def throwaway_broker(home: Path) -> Iterator[str]:
    """With the heap and the collector of Kafka's own start script."""
    os.environ.setdefault("KAFKA_JVM_OPTIONS", "-Xms1g -Xmx1g -XX:+UseG1GC -XX:MaxGCPauseMillis=20")
    try:
        yield servers("start", "kafka", home / "broker", "log.segment.delete.delay.ms=0")
    finally:
        servers("stop", home / "broker")
