"""A real replica of a test server."""

import copy

from harness.job import wait_until
from harness.servers import MARIADB, Server


def gtid_options(kind):
    return [] if kind in MARIADB else ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"]


class Replica:
    """`db` is the primary's database, as the replica has it."""

    def __init__(self, primary, home, *options):
        self.primary, kind = primary, primary.server.kind
        self.is_old = kind in (*MARIADB, "mysql-5.7")
        logs = ["--log-slave-updates"] if self.is_old else []
        self.server = Server(kind, home, "--server-id=2", "--relay-log=relay", *logs, *options)
        self.db = copy.copy(primary)
        self.db.server = self.server
        self.db.connection = self.db.connect(database=None)
        # So that no place in one binlog is a place in the other.
        self.db.sql("FLUSH LOCAL BINARY LOGS; FLUSH LOCAL BINARY LOGS")
        word, command = ("MASTER", "MASTER") if self.is_old else ("SOURCE", "REPLICATION SOURCE")
        self.db.sql(
            f"CHANGE {command} TO {word}_HOST = '127.0.0.1', {word}_PORT = {primary.server.port},"
            f" {word}_USER = 'root'"
        )
        self.control("START")
        self.catch_up()
        self.db.sql(f"USE {primary.name}")

    def control(self, verb):
        self.db.sql(f"{verb} {'SLAVE' if self.is_old else 'REPLICA'}")

    def catch_up(self):
        end = self.primary.binlog_end()
        function = "MASTER_POS_WAIT" if self.is_old else "SOURCE_POS_WAIT"
        query = f"SELECT {function}('{end['file']}', {end['pos']}, 1)"
        wait_until(lambda: self.db.value(query) not in (None, -1), "the replica")

    def promote(self):
        self.catch_up()
        self.control("STOP")
        self.primary.server.kill()

    def close(self):
        self.server.__exit__()
