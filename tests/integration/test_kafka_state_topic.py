"""A state topic that has lost records, has grown long, or is deleted."""

import json
import shutil

import pytest
from confluent_kafka import OFFSET_END, Consumer, Producer, TopicPartition
from harness.job import tailrace, wait_until
from harness.kafka import READING, Broker
from harness.oracle import assert_no_repeats, assert_replays_to_source
from harness.proxy import Proxy
from harness.traffic import Traffic, create_table

pytestmark = pytest.mark.servers("mysql-8.4")

HISTORY = 20000  # superseded records


def lose_disk(job):
    shutil.rmtree(job.home / "tailrace.state")


def assert_exact(job, broker):
    events = broker.events("t")
    assert_replays_to_source(events, job.db)
    assert_no_repeats(events)


def state_messages(job, broker):
    reader = Broker(broker.server, job)
    reader.prefix = broker.state_topic
    return reader.messages("")


def current_records(job, broker):
    return {m.key().decode(): m.value() for m in state_messages(job, broker)}


def manifest_offset(job, broker):
    return int(json.loads(current_records(job, broker)["manifest"])["from"])


def append(broker, records):
    before = end_offset(broker)
    own = {"transactional.id": f"{broker.name}.test", "batch.num.messages": 500}
    producer = Producer(broker.settings | own)
    producer.init_transactions(60)
    producer.begin_transaction()
    for key, value in records:
        producer.produce(broker.state_topic, value, key)
    producer.commit_transaction(60)
    # The brokers write the transaction's marker after they have answered.
    wait_until(lambda: end_offset(broker) > before + len(records))


def expire(broker, before):
    """The policy is put back, so the topic's settings do not give the loss away."""
    broker.set_policy(broker.state_topic, "compact,delete")

    def delete():
        place = TopicPartition(broker.state_topic, 0, before)
        [deleted] = broker.admin.delete_records([place]).values()
        return not deleted.exception(30)

    wait_until(delete, "the partition to follow its policy")
    broker.set_policy(broker.state_topic, "compact")


def end_offset(broker):
    consumer = Consumer(broker.settings | READING)
    _, end = consumer.get_watermark_offsets(TopicPartition(broker.state_topic, 0), 30)
    consumer.close()
    return end


def check(job, code):
    return tailrace("check", *job.arguments()[1:], cwd=job.home, code=code).stdout.decode()


@pytest.mark.parametrize("lost", ["oldest", "oldest, without a manifest", "all"])
def test_an_incomplete_state_is_refused_and_the_directory_restores_it(db, job, broker, lost):
    create_table(db, "t", 3)
    job.run()
    first_run = end_offset(broker)
    db.sql("UPDATE t SET v = v + 1")
    job.run()
    if "manifest" in lost:
        append(broker, [("manifest", None)])
    expire(broker, OFFSET_END if lost == "all" else first_run)
    db.sql("DELETE FROM t LIMIT 1")

    for directory in ("tailrace.state", "empty"):
        message = job.fails(2, "--set", f"state={directory}")
        assert "is incomplete" in message and "expired or been deleted" in message
    assert "is incomplete" in check(job, 2)
    assert len(broker.events("t")) == 6
    assert "sink.delivery=at-least-once" in message
    job.run("--set", "sink.delivery=at-least-once")
    job.run()
    lose_disk(job)
    job.run()
    assert_exact(job, broker)


def test_a_state_that_has_all_expired_can_be_reset(db, job, broker):
    create_table(db, "t", 1)
    job.run()
    expire(broker, OFFSET_END)
    lose_disk(job)
    assert "tailrace reset --yes" in job.fails(2)
    tailrace("reset", "--yes", "--name", broker.name, "--sink", job.sink, cwd=job.home)
    job.run()
    assert [event["op"] for event in broker.events("t")] == ["r", "r"]


def test_a_running_job_writes_deleted_state_again(db, job, broker):
    create_table(db, "t", 3)
    running = job.start()
    job.await_caught_up(running)
    before = end_offset(broker)
    expire(broker, before)
    running.logs("written again")
    running.stop()
    assert manifest_offset(job, broker) >= before
    lose_disk(job)
    db.sql("DELETE FROM t LIMIT 1")
    job.run()
    assert_exact(job, broker)


def test_a_busy_job_leaves_its_history_behind(db, job, broker):
    create_table(db, "t", 50)
    running = job.start()
    running.logs("following")
    with Traffic(db, ["t"], 50, writers=1, pause_s=0.005):
        base = running.until(lambda: manifest_offset(job, broker))
        running.kill()
    expire(broker, base)
    lose_disk(job)
    job.run()
    assert_exact(job, broker)


def fetched_history(job, broker):
    """Runs the job through a relay, and counts the superseded records that it is sent."""
    sent = bytearray()
    with Proxy(broker.server) as proxy:
        real, relayed = (b"127.0.0.1" + p.to_bytes(4) for p in (broker.server.port, proxy.port))
        proxy.alter = lambda data: sent.extend(data) or data.replace(real, relayed)
        job.run("--sink", f"kafka://127.0.0.1:{proxy.port}")
    return sent.count(b"superseded")


@pytest.mark.parametrize("directory", ["current", "stale", "lost"])
def test_a_long_topic_without_a_manifest_is_read_at_most_once(db, job, broker, directory):
    create_table(db, "t", 3)
    job.run()
    shutil.copytree(job.home / "tailrace.state", job.home / "stale")
    db.sql("CREATE TABLE u (id INT PRIMARY KEY); UPDATE t SET v = v + 1")
    job.run()
    records = current_records(job, broker)
    history = [("status", '{"superseded":true}')] * HISTORY
    last = [(key, records[key]) for key in ("sink", "status", "position")]
    append(broker, [("manifest", None), *history, *last])
    if directory != "current":
        lose_disk(job)
    if directory == "stale":
        (job.home / "stale").rename(job.home / "tailrace.state")
    db.sql("DELETE FROM t LIMIT 1")

    # The tail is read twice, and a fetch gives the whole of a batch that it starts in.
    little = HISTORY // 4
    assert (fetched_history(job, broker) < little) == (directory == "current")
    lose_disk(job)
    db.sql("UPDATE t SET v = v + 1")
    assert fetched_history(job, broker) < little
    assert current_records(job, broker).keys() == records.keys()
    assert_exact(job, broker)


@pytest.mark.threads
@pytest.mark.parametrize("is_busy", [False, True])
def test_deleting_the_state_topic_ends_a_running_job(db, job, broker, is_busy):
    create_table(db, "t", 50)
    running = job.start()
    job.await_caught_up(running)
    with Traffic(db, ["t"], 50, writers=1, pause_s=0.005) as traffic:
        if not is_busy:
            traffic.stopping.set()
        broker.admin.delete_topics([broker.state_topic])[broker.state_topic].result(30)
        running.finish(2)
    assert "has been deleted" in running.log and "has not closed" not in running.log
    assert job.status()["phase"] == "failed"
    assert broker.state_topic not in broker.admin.list_topics(timeout=30).topics


def test_deleting_a_groups_topic_ends_its_worker_and_the_next_makes_it_again(db, group):
    create_table(db, "t", 3)
    group.write("t")
    worker = group.start()
    group.await_caught_up("t")
    topic = f"_tailrace_group.{group.name}"
    group.broker.admin.delete_topics([topic])[topic].result(30)
    worker.running.finish(1)
    assert "has been deleted" in worker.running.log and "has not closed" not in worker.running.log
    db.sql("DELETE FROM t LIMIT 1")
    group.start()
    group.await_caught_up("t")
    assert_replays_to_source(group.events("t"), db)
