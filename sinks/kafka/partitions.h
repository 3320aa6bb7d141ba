/* partitions.h: keeps each key in one partition, even if partitions are added to its topic.
 *
 * A key's partition depends on how many there are, and Kafka keeps order only within one. If a key
 * moved, a consumer could read its new event before its old one, and compaction would keep the old
 * one for good. So the number that a topic had when the job first used it is a state record, and
 * the job spreads its records over that many. */
#pragma once

#include "sinks/kafka/topics.h"

/* The key of a topic's state record is this and the topic's name. */
#define RECORD_TOPIC "topic:"

/* Sets how many of the topic's partitions are used, from the state records in `saved`. Puts the
 * topic's record in `changes` if the number differs from the saved one, or if `rewrites`. */
void partitions_settle(struct topic *topic, const struct job *job, const struct map *saved,
                       bool rewrites, struct map *changes);
/* Copies those among the state records that are about topics. */
void partitions_copy_records(struct map *to, const struct map *from);

/* Has the signature of librdkafka's own partitioners. */
typedef int32_t partitioner(const rd_kafka_topic_t *topic, const void *key, size_t length,
                            int32_t count, void *topic_opaque, void *message_opaque);
/* Returns the function that a value of the property `partitioner` names, for non-empty keys. */
partitioner *partitioner_named(const char *name);
