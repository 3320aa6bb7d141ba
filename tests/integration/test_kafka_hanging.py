"""Kafka 4.4.0 does not end a transaction in a partition that has no leader."""

import contextlib
import json

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import NewTopic
from harness.job import PATIENCE_S, stale_in
from harness.kafka import Broker
from harness.oracle import assert_no_repeats, assert_replays_to_source
from harness.servers import Server, free_port

pytestmark = pytest.mark.servers("mysql-8.4")


def start_second_broker(first, home):
    lines = (first.home / "server.properties").read_text().splitlines()
    shared = [line for line in lines if line.startswith(("cluster.id", "controller.quorum"))]
    home.mkdir()
    (home / "port").write_text(str(port := free_port()))
    own = ["process.roles=broker", "node.id=2", f"listeners=PLAINTEXT://127.0.0.1:{port}"]
    return Server("kafka", home, *shared, *own)


def begin_as(broker, name):
    """Stands in for the job's process, whose transaction is open when a broker goes down."""
    producer = Producer(broker.settings | {"transactional.id": f"_tailrace_state.{name}"})
    producer.init_transactions(PATIENCE_S)
    producer.begin_transaction()
    return producer


def test_a_hanging_transaction_is_aborted_and_its_tables_repaired(db, job, tmp_path):
    db.sql("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a")
    db.sql("INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)")
    with contextlib.ExitStack() as stack:
        first = stack.enter_context(Server("kafka", tmp_path / "first"))
        broker = Broker(first, job)
        begin_as(broker, "any")  # which puts the coordinator on the first broker
        second = stack.enter_context(start_second_broker(first, tmp_path / "second"))
        # Each job has one topic on the second broker.
        exposed = {"events": f"events.{db.name}.a", "state": "_tailrace_state.state"}
        new = [
            NewTopic(topic, 1, replica_assignment=[[2]], config={"cleanup.policy": "compact"})
            for topic in exposed.values()
        ]
        for created in broker.admin.create_topics(new).values():
            created.result(PATIENCE_S)

        def run(name):
            return job.run("--name", name, "--state", name).log

        for name in exposed:
            run(name)
        db.sql("INSERT INTO a VALUES (2)")
        ghost = {"op": "c", "before": None, "after": {"id": 9}, "source": {"table": "a"}}
        producers = [begin_as(broker, name) for name in exposed]
        for producer, topic in zip(producers, exposed.values(), strict=True):
            producer.produce(topic, json.dumps(ghost), "position", partition=0)
            assert not producer.flush(PATIENCE_S)
        second.stop()
        for producer in producers:
            producer.abort_transaction(PATIENCE_S)
        second.start()

        for name, stale in {"events": {"a"}, "state": {"a", "b"}}.items():
            log = run(name)
            assert f"open in partition 0 of the topic {exposed[name]}," in log
            assert stale_in(log) == stale and "transaction open" not in run(name)
            broker.prefix = f"{name}.{db.name}."
            events = broker.events("a", "b")
            assert ghost not in events
            assert_no_repeats(events)
            assert_replays_to_source(events, db)
