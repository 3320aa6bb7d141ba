/* partitions.h: keeps each key in one partition, even if partitions are added to its topic.
 *
 * A key's partition depends on how many there are, and Kafka keeps order only within one. If a key
 * moved, a consumer could read its new event before its old one, and compaction would keep the old
 * one for good. So the number that a topic had when the job first used it is a state record, and
 * the job spreads its records over that many. */
#pragma once

#include "sinks/kafka/topics.h"

/* Returns how many of the topic's partitions to use. `saved` is 0 if the job has not used it. */
int partitions_choose(const struct topic *topic, const struct job *job, uint64_t saved);

/* Has the signature of librdkafka's own partitioners. */
typedef int32_t partitioner(const rd_kafka_topic_t *topic, const void *key, size_t length,
                            int32_t count, void *topic_opaque, void *message_opaque);
/* Returns the function that a value of the property `partitioner` names, for non-empty keys. */
partitioner *partitioner_named(const char *name);
