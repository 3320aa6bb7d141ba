"""Reads what a job has written to a real broker."""

import json

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from harness.job import wait_until

READING = {"group.id": "test", "isolation.level": "read_committed", "enable.partition.eof": True}
READING |= {"fetch.wait.max.ms": 20, "log_level": 0}


class Broker:
    """Becomes the job's sink. The job gets a name of its own, since its state is kept by name."""

    def __init__(self, server, job):
        self.server, self.name = server, job.db.name
        self.prefix = f"{self.name}.{job.db.name}."
        self.state_topic = f"_tailrace_state.{self.name}"
        job.sink = server.url
        job.settings |= {"name": self.name, "state": "tailrace.state"}
        self.settings = {"bootstrap.servers": server.url.removeprefix("kafka://")}
        self.admin = AdminClient(self.settings | {"log_level": 0})

    def partitions(self, table):
        topic = self.admin.list_topics(timeout=30).topics.get(self.prefix + table)
        return len(topic.partitions) if topic else 0

    def set_policy(self, topic, policy):
        entry = ConfigEntry("cleanup.policy", policy, incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource("topic", topic, incremental_configs=[entry])
        self.admin.incremental_alter_configs([resource])[resource].result(30)

        def is_set():
            [described] = self.admin.describe_configs([resource]).values()
            return described.result(30)["cleanup.policy"].value == policy

        wait_until(is_set)

    def messages(self, table):
        """What is committed, in order within each partition."""
        return self.read([(self.prefix + table, i) for i in range(self.partitions(table))])

    def messages_below(self, prefix):
        topics = self.admin.list_topics(timeout=30).topics.items()
        return self.read([(n, i) for n, t in topics if n.startswith(prefix) for i in t.partitions])

    def read(self, partitions):
        consumer, left = Consumer(self.settings | READING), len(partitions)
        consumer.assign([TopicPartition(*place, OFFSET_BEGINNING) for place in partitions])
        found = []
        while left:
            message = consumer.poll(60)
            if message.error():
                assert message.error().code() == KafkaError._PARTITION_EOF
                left -= 1
            else:
                found.append(message)
        consumer.close()
        return found

    def events(self, *tables):
        return [json.loads(m.value()) for table in tables for m in self.messages(table)]
