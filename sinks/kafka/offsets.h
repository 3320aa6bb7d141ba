/* offsets.h: asks the brokers for offsets in the job's topics.
 *
 * It has a consumer handle of its own, which reads no record, so it needs only the right to
 * describe a topic. The handle is `read_uncommitted`, so that no open transaction hides an offset.
 */
#pragma once

#include "sinks/kafka/topics.h"

/* Zeroed, with only its client set, it is ready, and connects when it is first asked. */
struct offset_reader {
    struct kafka_client *client;
    rd_kafka_t *consumer;
};

/* Replaces the time that each partition of the list has as its offset by the first offset with that
 * time or a later one, or by a negative number if there is none. RD_KAFKA_OFFSET_END gives the
 * partition's end. Fails with a transient error unless every partition has answered. */
bool offsets_ask(struct offset_reader *reader, rd_kafka_topic_partition_list_t *list, int wait_ms,
                 struct error *err);

/* The same, but a partition ends for it where its first open transaction begins. */
bool offsets_ask_stable(struct kafka_client *client, rd_kafka_topic_partition_list_t *list,
                        struct error *err);

/* Adds that many of the topic's first partitions, to be asked for their ends. */
void offsets_add_partitions(rd_kafka_topic_partition_list_t *list, struct topic *topic,
                            int32_t count);
/* Adds those that the job uses. */
static inline void offsets_add_topic(rd_kafka_topic_partition_list_t *list, struct topic *topic)
{
    offsets_add_partitions(list, topic, topic->used_partitions);
}

/* Gets the metadata of every topic, for rd_kafka_metadata_destroy; NULL if no broker answers. */
const rd_kafka_metadata_t *offsets_list_topics(struct offset_reader *reader, int wait_ms);

void offset_reader_close(struct offset_reader *reader);
