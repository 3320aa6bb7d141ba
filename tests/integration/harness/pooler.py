"""Debian's PgBouncer in transaction mode, in front of a test server."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

from harness.job import wait_until
from harness.paths import ROOT
from harness.servers import SCRIPT


class Pooler:
    """Its database `pooled` stands for one of the server's. The user `guest` has a password."""

    def __init__(self, server, database="postgres", files=(), **settings):
        subprocess.check_call([ROOT / "scripts" / "deps", "pgbouncer"])
        folder = subprocess.check_output([SCRIPT, "bin", "pgbouncer"], text=True).strip()
        # It refuses to run as root, and its other user must be able to read its files.
        self.home = Path(tempfile.mkdtemp(prefix="tailrace-pgbouncer."))
        self.home.chmod(0o755)
        for file in files:
            shutil.copyfile(file, self.home / file.name)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.server = server
        self.url = f"postgresql://root@127.0.0.1:{self.port}/pooled"
        self.settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "pool_mode": "transaction",
            "server_round_robin": 1,
            "server_login_retry": 0.1,
            "auth_type": "trust",
            "auth_file": "users",
            "admin_users": "root",
        } | settings
        (self.home / "users").write_text('"root" "root-word"\n"guest" "guest-word"\n')
        self.configure(database)
        as_other = ["-u", "nobody"] if os.geteuid() == 0 else []
        with (self.home / "log").open("wb") as log:
            command = [f"{folder}/pgbouncer", *as_other, "pgbouncer.ini"]
            self.process = subprocess.Popen(command, cwd=self.home, stderr=log)
        wait_until(lambda: "process up" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log

    @property
    def log(self):
        return (self.home / "log").read_text()

    def configure(self, database):
        route = f"pooled = host=127.0.0.1 port={self.server.port} dbname={database} user=root"
        settings = (f"{key} = {value}" for key, value in self.settings.items())
        lines = ["[databases]", route, "[pgbouncer]", *settings, ""]
        (self.home / "pgbouncer.ini").write_text("\n".join(lines))

    def connect(self, database="pooled"):
        url = self.url.replace("/pooled", f"/{database}")
        return psycopg.connect(url, autocommit=True, prepare_threshold=None, password="root-word")

    def command(self, text):
        with self.connect("pgbouncer") as console:
            console.execute(text)

    def point_at(self, database):
        """The clients stay connected, and their next transactions go there."""
        self.configure(database)
        self.command("RELOAD")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.home)
