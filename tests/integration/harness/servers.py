"""Real servers, started by the same script that people use."""

import contextlib
import itertools
import os
import platform
import shutil
import signal
import socket
import subprocess
import time
import urllib.parse

import pymysql
import pytest
from pymysql.constants import ER

from harness.paths import ROOT

SCRIPT = ROOT / "scripts" / "servers"
# Only for speed. What the binlog holds is left as the server ships it.
QUICK = [
    "--sync-binlog=0",
    "--innodb-flush-log-at-trx-commit=2",
    "--innodb-log-buffer-size=8M",
    "--loose-innodb-log-writer-threads=OFF",
    "--performance-schema=OFF",
]
MYSQL_8_ON = ("mysql-8.0", "mysql-8.4", "mysql-9")
MYSQL = ("mysql-5.7", *MYSQL_8_ON)
MARIADB = ("mariadb", "mariadb-11.8")
ALL = (*MYSQL, *MARIADB)
numbers = itertools.count(1)


def quote(name):
    return "`" + name.replace("`", "``") + "`"


def free_port():
    """Outside the ranges that other servers and outgoing connections take theirs from."""
    for port in range(14000, 15000):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


class Server:
    def __init__(self, kind, home, *options):
        if kind.startswith("mysql") and not shutil.which("micromamba"):
            pytest.skip("MySQL needs micromamba on PATH; MariaDB stands in where it can")
        if kind == "minio" and not shutil.which("micromamba"):
            pytest.skip("MinIO needs micromamba on PATH")
        if kind == "mariadb-11.8" and platform.freedesktop_os_release()["ID"] != "debian":
            pytest.skip("MariaDB 11.8 comes from the host's Debian mirror")
        self.kind, self.home = kind, home
        quick = QUICK if kind in ALL else ["-c", "fsync=off"] if kind == "postgresql" else []
        self.options = [*quick, *options]
        self.start()

    def start(self):
        command = [SCRIPT, "start", self.kind, self.home, *self.options]
        self.url = subprocess.check_output(command, text=True).strip()
        self.port = urllib.parse.urlsplit(self.url).port

    def stop(self):
        subprocess.check_call([SCRIPT, "stop", self.home])

    def kill(self):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            # PostgreSQL's own way to crash, which takes all its processes along.
            number = signal.SIGQUIT if self.kind == "postgresql" else signal.SIGKILL
            os.kill(int((self.home / "pid").read_text()), number)
        self.stop()

    @contextlib.contextmanager
    def paused(self):
        pid = int((self.home / "pid").read_text())
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    def remove(self):
        self.kill()
        shutil.rmtree((self.home / "data").resolve())
        shutil.rmtree(self.home)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.remove()


class SharedServers:
    """Starts each kind of server when it is first needed."""

    # An idle server of MySQL 8 or later takes as much processor time in this span as a new start.
    IDLE_S = 100

    def __init__(self, make_folder):
        self.make_folder = make_folder
        self.running, self.last_used = {}, {}

    def __call__(self, kind):
        if kind not in self.running:
            self.running[kind] = Server(kind, self.make_folder(kind))
        self.last_used[kind] = time.monotonic()
        return self.running[kind]

    def remove_idle(self):
        """Only between tests."""
        for kind in self.running.keys() & MYSQL_8_ON:
            if time.monotonic() - self.last_used[kind] > self.IDLE_S:
                self.running.pop(kind).remove()

    def close(self):
        with contextlib.ExitStack() as stack:
            for server in self.running.values():
                stack.callback(server.remove)


class Database:
    """A fresh database, and a root session in it."""

    def __init__(self, server, name=None):
        self.server = server
        self.mariadb = server.kind in MARIADB
        self.name = name or f"d{next(numbers)}"
        self.connection = self.connect(database=None)
        self.sql(f"CREATE DATABASE {self.name} CHARACTER SET utf8mb4; USE {self.name}")

    def reconnect(self):
        self.connection = self.connect()

    def connect(self, **options):
        return pymysql.connect(
            **{"host": "127.0.0.1", "port": self.server.port, "user": "root", "database": self.name}
            | {"autocommit": True, "ssl_disabled": True, "max_allowed_packet": 1 << 30}
            | {"collation": "utf8mb4_general_ci"}
            | {"client_flag": pymysql.constants.CLIENT.MULTI_STATEMENTS}
            | options
        )

    def sql(self, script, arguments=None):
        """Runs statements, and gives the rows of the last."""
        with self.connection.cursor() as cursor:
            cursor.execute(script, arguments)
            rows = cursor.fetchall()
            while cursor.nextset():
                rows = cursor.fetchall()
        return rows

    def client(self, script):
        """Runs bytes through the server's own client, on a new connection."""
        command = [SCRIPT, "sql", self.server.home, "--comments", "--binary-mode", self.name]
        command.append("--skip-ssl" if self.mariadb else "--ssl-mode=DISABLED")
        subprocess.run(command, input=script, stdout=subprocess.DEVNULL, check=True)

    def logged_since(self, start):
        """The place and type of each event, within one file."""
        events = self.sql(f"SHOW BINLOG EVENTS IN '{start['file']}' FROM {start['pos']}")
        return [(row[1], row[2]) for row in events]

    def place_of(self, start, kind):
        return next(pos for pos, name in self.logged_since(start) if name.startswith(kind))

    def value(self, query):
        return self.sql(query)[0][0]

    def numbers(self, count):
        """A table expression whose column n runs from 1 to count."""
        digits = "(" + " UNION ALL ".join(f"SELECT {d} AS d" for d in range(10)) + ")"
        places = range(len(str(count - 1)))
        total = " + ".join(f"p{place}.d * {10**place}" for place in places)
        tables = ", ".join(f"{digits} p{place}" for place in places)
        return f"(SELECT 1 + {total} AS n FROM {tables} WHERE {total} < {count}) numbers"

    def binlog_end(self):
        file, size = self.sql("SHOW BINARY LOGS")[-1][:2]
        return {"file": file, "pos": size}

    def position(self):
        """The end of the binlog, as FILE:OFFSET."""
        return "{file}:{pos}".format(**self.binlog_end())

    def gtids(self):
        name = "gtid_binlog_pos" if self.mariadb else "gtid_executed"
        return self.value(f"SELECT @@global.{name}").replace("\n", "")

    def purge(self):
        """Of all but a new file. MariaDB lets go of an old one only a moment later."""
        self.sql("FLUSH BINARY LOGS")
        while len(self.sql("SHOW BINARY LOGS")) > 1:
            self.sql(f"PURGE BINARY LOGS TO '{self.binlog_end()['file']}'; DO SLEEP(0.05)")

    def user(self, *grants, password="s3cret-word", options=""):
        """The URL of a new user. A grant is such as 'RELOAD ON *.*'."""
        name = f"u{next(numbers)}"
        self.sql(f"CREATE USER {name}@'%%' IDENTIFIED BY %s {options}", [password])
        for grant in grants:
            self.sql(f"GRANT {grant} TO {name}@'%'")
        return f"mysql://{name}:{password}@127.0.0.1:{self.server.port}"

    def end_sessions(self, condition, arguments=None):
        """Kills the others that match. Their client may close the rest as soon as it loses one."""
        others = "SELECT ID FROM information_schema.PROCESSLIST WHERE ID <> CONNECTION_ID()"
        killed = 0
        for (session,) in self.sql(f"{others} AND ({condition})", arguments):
            try:
                self.sql(f"KILL {session}")
                killed += 1
            except pymysql.OperationalError as error:
                if error.args[0] != ER.NO_SUCH_THREAD:
                    raise
        assert killed, f"no session where {condition}"

    def documented_grants(self):
        on_server = ["REPLICATION SLAVE", "REPLICATION CLIENT", "RELOAD", "PROCESS"]
        return [f"SELECT ON {self.name}.*", *(f"{grant} ON *.*" for grant in on_server)]

    def close(self):
        self.connection.close()
