"""The Kafka sink, against a real broker."""

import json
import signal
import socket

import pytest
from confluent_kafka.admin import ConfigResource, NewTopic
from harness.job import wait_until
from harness.oracle import assert_no_repeats, assert_replays_to_source
from harness.traffic import Traffic, create_table


def java_partition(key, count):
    """Where Java's producer puts a key: by MurmurHash2 with Kafka's seed."""
    mix, mask = 0x5BD1E995, 0xFFFFFFFF
    whole = len(key) // 4 * 4
    digest = 0x9747B28C ^ len(key)
    for at in range(0, whole, 4):
        word = int.from_bytes(key[at : at + 4], "little") * mix & mask
        digest = digest * mix & mask ^ (word ^ word >> 24) * mix & mask
    if key[whole:]:
        digest = (digest ^ int.from_bytes(key[whole:], "little")) * mix & mask
    digest = (digest ^ digest >> 13) * mix & mask
    return ((digest ^ digest >> 15) & 0x7FFFFFFF) % count


@pytest.mark.smoke
@pytest.mark.threads
def test_a_consumer_sees_each_change_once_across_clean_restarts(db, job, broker):
    tables = ["by_integer", "by_text", "keyless"]
    for table in tables:
        create_table(db, table, 3000)
    job.settings |= {"sink.topics.partitions": 3, "snapshot.chunkRows": 500}
    with Traffic(db, tables, 3000) as traffic:
        for _ in range(4):
            running = job.start()
            running.logs("following")
            traffic.await_commits(100)
            running.stop()
    job.run()
    # A stop within the copy of `keyless` sends a `t` to its one partition, and to the two unused.
    unused = [m for m in broker.messages("keyless") if m.partition()]
    assert all(json.loads(m.value())["op"] == "t" for m in unused)
    events = broker.events(*tables[:2])
    events += [json.loads(m.value()) for m in broker.messages("keyless") if not m.partition()]
    assert_replays_to_source(events, db)
    assert_no_repeats(events)
    assert job.status()["records"]["written"] == len(events)


def test_topics_keys_and_partitions(db, job, broker):
    db.sql(
        "CREATE TABLE keyed (v INT, b CHAR(2), a INT, PRIMARY KEY (a, b));"
        "CREATE TABLE heap (v INT); CREATE TABLE `odd 水` (v INT);"
        f"INSERT INTO keyed SELECT 0, 'é', n FROM {db.numbers(40)};"
        "INSERT INTO heap SELECT a FROM keyed"
    )
    job.settings |= {"sink.topics.partitions": 4, "sink.topics.replicationFactor": 1}
    job.settings["sink.topics.config.retention.ms"] = 123456789
    job.run()
    db.sql("DELETE FROM keyed WHERE a = 7; TRUNCATE keyed; CREATE TABLE late SELECT 1 AS n")
    job.run()

    assert [broker.partitions(t) for t in ("keyed", "heap", "odd__", "late")] == [4] * 4
    [described] = broker.admin.describe_configs(
        [ConfigResource("topic", broker.prefix + "late")]
    ).values()
    assert described.result(30)["retention.ms"].value == "123456789"
    assert {(m.key(), m.partition()) for m in broker.messages("heap")} == {(None, 0)}
    by_op = {"r": [], "d": [], "t": []}
    for message in broker.messages("keyed"):
        by_op[json.loads(message.value())["op"]].append(message)
    assert [m.key().decode() for m in by_op["d"]] == ['{"a":7,"b":"é"}']
    assert all(m.partition() == java_partition(m.key(), 4) for m in by_op["r"] + by_op["d"])
    truncates = sorted((m.partition(), m.key()) for m in by_op["t"])
    assert truncates == [(i, b'{"__truncate":true}') for i in range(4)]


def test_an_existing_topic_is_used_as_it_is(db, job, broker):
    create_table(db, "t", 5)
    broker.admin.create_topics([NewTopic(broker.prefix + "t", 2)])[broker.prefix + "t"].result(30)
    wait_until(lambda: broker.partitions("t"))
    job.run("--set", "sink.topics.partitions=5")
    assert broker.partitions("t") == 2 and len(broker.messages("t")) == 5


def test_nothing_is_checkpointed_while_the_broker_is_silent(db, job, broker):
    create_table(db, "t", 5)
    job.settings |= {"sink.delivery": "at-least-once", "retry.maxAttempts": 1}
    running = job.start("--set", "sink.properties.message.timeout.ms=3000")
    job.await_caught_up(running)
    saved = job.status()
    with broker.server.paused():
        db.sql("UPDATE t SET v = 1")
        running.finish(1)
    assert "Kafka did not take an event" in running.log
    assert (job.status()["position"], job.status()["records"]) == (
        saved["position"],
        saved["records"],
    )
    job.run()
    latest = {event["after"]["id"]: event["after"]["v"] for event in broker.events("t")}
    assert list(latest.values()) == [1] * 5


def test_an_event_that_is_too_large_stops_the_job_until_the_limit_is_raised(db, job, broker):
    db.sql("CREATE TABLE t (v LONGTEXT); INSERT INTO t VALUES (REPEAT('x', 1500000))")
    job.settings["sink.topics.config.max.message.bytes"] = 5000000
    assert "message.max.bytes" in job.fails(4)
    job.settings["sink.properties.message.max.bytes"] = 5000000
    assert "max.kbytes" in job.fails(4, "--set", "sink.properties.queue.buffering.max.kbytes=100")
    job.run()
    assert_replays_to_source(broker.events("t"), db)


@pytest.mark.parametrize(
    "setting, expected",
    [
        ("sink.properties.no.such=1", 'No such configuration property: "no.such"'),
        ("sink.properties.acks=0", "no progress could be saved"),
        ("sink.properties.queuing.strategy=lifo", "out of order"),
        ("sink.properties.bootstrap.servers=x", "brokers go in sink.url"),
        ("sink.topics.replicationFactor=3", "cannot create the topic"),
        ("sink.topics.config.no.such=1", "cannot create the topic"),
    ],
)
def test_bad_kafka_settings_are_named(db, job, broker, setting, expected):
    create_table(db, "t", 1)
    assert expected in job.fails(2, "--set", setting)


def test_two_tables_never_share_a_topic(db, job, broker):
    db.sql("CREATE TABLE `水` (n INT); CREATE TABLE `火` (n INT)")
    assert "would share the topic" in job.fails(2)


@pytest.mark.servers("mysql-8.4")
def test_a_broker_that_cannot_be_reached_is_named(db, job):
    create_table(db, "t", 1)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        job.sink = f"kafka://127.0.0.1:{unused.getsockname()[1]}"
        assert "cannot reach Kafka at 127.0.0.1" in job.fails(1)
        running = job.start("--until-caught-up")
        running.until(lambda: job.status()["running"])
        running.stop(128 + signal.SIGTERM)


def test_schema_changes_go_in_order_to_the_topic_of_the_jobs_name(db, job, broker):
    job.settings |= {"sink.schemaChanges": "true", "sink.topics.partitions": 3}
    db.sql("CREATE TABLE t (id INT PRIMARY KEY)")
    job.run()
    statements = ["ALTER TABLE t ADD v INT", "CREATE TABLE u (n INT)", "ALTER TABLE t DROP v"]
    for number, statement in enumerate(statements):
        db.sql(f"{statement}; INSERT INTO t (id) VALUES ({number})")
    job.run()
    broker.prefix = db.name
    assert [event["ddl"] for event in broker.events("")] == statements
    assert [event["op"] for event in broker.events(f".{db.name}.t")] == ["c"] * 3


@pytest.mark.threads
@pytest.mark.parametrize(
    ("partitions", "setting"), [(1, "batch.size=2000"), (16, "queue.buffering.max.kbytes=200")]
)
def test_a_producer_that_is_always_full_keeps_every_row(db, job, broker, partitions, setting):
    create_table(db, "t", 4000)
    # A wait that had to outlast this linger would use up the test's patience.
    job.settings |= {"sink.topics.partitions": partitions, "sink.properties.linger.ms": 50000}
    job.run("--set", f"sink.properties.{setting}")
    db.sql("UPDATE t SET v = v + 1")
    job.run("--set", f"sink.properties.{setting}")
    events = broker.events("t")
    assert_replays_to_source(events, db)
    assert len(events) == 8000
