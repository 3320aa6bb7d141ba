"""A server that applies other servers' writes must log them, and a Galera node is not its peers."""

import contextlib
import json
import socket
import sqlite3
import subprocess
from pathlib import Path

import pytest
from harness.job import Job, only_error, tailrace, wait_until
from harness.oracle import assert_no_repeats, assert_replays_to_source
from harness.proxy import Proxy
from harness.servers import SCRIPT, Database, Server

UNLOGGED = "does not log what it replicates"


def assert_refused(job, *parts):
    """By check and by run, which gives the message."""
    done = tailrace("check", *job.arguments()[1:], cwd=job.home, code=2)
    message = job.fails(2)
    assert all(part in message and part in done.stdout.decode() for part in parts), message
    return message


@pytest.mark.servers("mariadb")
def test_a_stopped_or_new_replica_is_refused(db, private_job):
    """The shared server is the primary, and `job` captures the replica."""
    job = private_job("--server-id=2", "--relay-log=relay", "--gtid-domain-id=2")
    replica, admin = job.db, job.source
    replica.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    job.source = user = replica.user(*replica.documented_grants())
    running = job.start()
    job.await_caught_up(running)

    # A named connection comes and goes between two looks of the running job.
    start = db.binlog_end()
    primary = f"MASTER_HOST = '127.0.0.1', MASTER_PORT = {db.server.port}, MASTER_USER = 'root'"
    place = f"MASTER_LOG_FILE = '{start['file']}', MASTER_LOG_POS = {start['pos']}"
    replica.sql(f"CREATE DATABASE {db.name}; CHANGE MASTER 'east' TO {primary}, {place}")
    db.sql("CREATE TABLE replicated (id INT)")
    replica.sql("START SLAVE 'east'")
    wait_until(lambda: replica.sql(f"SHOW TABLES IN {db.name}"), "the replica")
    replica.sql("STOP SLAVE 'east'")
    running.finish(2)
    assert UNLOGGED in only_error(running) and "resnapshot" in running.log

    job.source = admin
    assert_refused(job, "is a replica", UNLOGGED)
    job.source = user
    message = assert_refused(job, UNLOGGED, "GRANT SLAVE MONITOR")
    replica.sql("RESET SLAVE 'east' ALL")
    replica.sql(message.partition("Run: ")[2])
    job.run()

    job.source = replica.user(*replica.documented_grants())
    replica.sql(f"SET GLOBAL gtid_slave_pos = ''; CHANGE MASTER TO {primary}")
    assert_refused(job, UNLOGGED)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_synced(node):
    query = "SHOW STATUS WHERE Variable_name IN ('wsrep_ready', 'wsrep_local_state_comment')"
    shown = subprocess.check_output([SCRIPT, "sql", node.home, "-e", query], text=True)
    return {"ON", "Synced"} <= set(shown.split())


class Galera:
    """Nodes that share a server_id. They copy no data, so all must join before the first write."""

    def __init__(self, stack, home, *node_options):
        programs = subprocess.check_output([SCRIPT, "bin", "mariadb-11.8"], text=True).strip()
        self.nodes, first = [], ""
        for number, options in enumerate(node_options):
            group = f"127.0.0.1:{free_port()}"
            server = Server(
                "mariadb-11.8",
                home / f"node{number}",
                "--wsrep-on=ON",
                f"--wsrep-provider={Path(programs).parent}/lib/galera/libgalera_smm.so",
                f"--wsrep-cluster-address=gcomm://{first}",
                f"--wsrep-node-address={group}",
                "--wsrep-sst-method=skip",
                "--innodb-autoinc-lock-mode=2",
                # With that method a node would wait for an incremental transfer that never
                # comes. It asks for none if the address for it is taken.
                f"--wsrep-provider-options=gmcast.listen_addr=tcp://{group};"
                f"ist.recv_addr={group};gcache.size=8M",
                *options,
            )
            self.nodes.append(stack.enter_context(server))
            wait_until(lambda: is_synced(self.nodes[-1]), "the node to join")
            first = first or group
        self.db = stack.enter_context(contextlib.closing(Database(self.nodes[0])))
        self.job = stack.enter_context(contextlib.closing(Job(self.db, home)))

    def sync(self, number, then="DO 0"):
        """Waits until the node has every write, runs a statement there, and gives the node."""
        node = self.nodes[number]
        script = f"SET wsrep_sync_wait = 15; SELECT COUNT(*) FROM mysql.db; {then}"
        subprocess.check_output([SCRIPT, "sql", node.home, "-e", script])
        return node


def forget_node(job):
    """Version 0.1.0 did not record it."""
    with contextlib.closing(sqlite3.connect(job.home / "tailrace.state/state.db")) as state:
        [(text,)] = state.execute("SELECT value FROM records WHERE key = 'job'")
        record = json.loads(text)
        record["source"], _ = record["source"].split(", Galera node")
        state.execute("UPDATE records SET value = ? WHERE key = 'job'", [json.dumps(record)])
        state.commit()


@pytest.mark.servers("mariadb-11.8")
def test_a_galera_node_must_log_its_peers_and_is_not_taken_for_one(kind, tmp_path):
    logs = ["--log-slave-updates", "--wsrep-gtid-mode=ON", "--wsrep-gtid-domain-id=7"]
    with contextlib.ExitStack() as stack:
        cluster = Galera(stack, tmp_path, logs, logs, [])
        job, db = cluster.job, cluster.db
        proxy = stack.enter_context(Proxy(db.server))
        # Every node begins a file of the same name in the same second.
        db.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1); FLUSH BINARY LOGS")
        job.source = cluster.sync(2).url
        assert_refused(job, "Galera node", UNLOGGED)

        job.source = proxy.url
        job.run()
        db.sql("INSERT INTO t VALUES (2)")
        job.run()
        db.sql("INSERT INTO t VALUES (3)")
        proxy.point_at(cluster.sync(1))
        assert "going on by GTID" in job.run().log

        forget_node(job)
        assert "going on by GTID" not in job.run().log
        forget_node(job)
        db.sql("INSERT INTO t VALUES (4)")
        proxy.point_at(db.server)
        job.run()
        assert_replays_to_source(job.events(), db)
        assert_no_repeats(job.events())

        proxy.point_at(cluster.sync(1, "SET GLOBAL wsrep_gtid_mode = OFF"))
        assert_refused(job, "belongs to another source", "wsrep_gtid_mode")
