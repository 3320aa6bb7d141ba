#include "sinks/kafka/offsets.h"

#include "common/kafka/config.h"

static bool connect_reader(struct offset_reader *reader, struct error *err)
{
    if (!reader->consumer)
        reader->consumer = kafka_quiet_handle(
            RD_KAFKA_CONSUMER, rd_kafka_conf_new(), &reader->client->job->sink,
            PROPERTIES("isolation.level", "read_uncommitted", "allow.auto.create.topics", "false"),
            err);
    if (reader->consumer) /* The errors of the connections would pile up otherwise. */
        while (rd_kafka_poll(reader->consumer, 0))
            continue;
    return reader->consumer != NULL;
}

static bool ask(rd_kafka_t *handle, rd_kafka_topic_partition_list_t *list, int wait_ms,
                struct error *err)
{
    rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(handle, list, wait_ms);
    const rd_kafka_topic_partition_t *failed = list->elems;
    while (failed < list->elems + list->cnt && !failed->err)
        failed++;
    if (failed < list->elems + list->cnt)
        code = failed->err;
    else
        failed = list->elems;
    return !code || error_set(err, ERROR_TRANSIENT,
                              "cannot read the offsets of the topic %s (%s). Check the brokers",
                              failed->topic, rd_kafka_err2str(code));
}

bool offsets_ask(struct offset_reader *reader, rd_kafka_topic_partition_list_t *list, int wait_ms,
                 struct error *err)
{
    return !list->cnt || (connect_reader(reader, err) && ask(reader->consumer, list, wait_ms, err));
}

/* The producer has librdkafka's default isolation level, which is read_committed. */
bool offsets_ask_stable(struct kafka_client *client, rd_kafka_topic_partition_list_t *list,
                        struct error *err)
{
    return !list->cnt || ask(client->producer, list, KAFKA_REQUEST_TIMEOUT_MS, err);
}

void offsets_add_partitions(rd_kafka_topic_partition_list_t *list, struct topic *topic,
                            int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        rd_kafka_topic_partition_t *partition =
            rd_kafka_topic_partition_list_add(list, topic->name, i);
        partition->offset = RD_KAFKA_OFFSET_END;
        partition->opaque = topic;
    }
}

const rd_kafka_metadata_t *offsets_list_topics(struct offset_reader *reader, int wait_ms)
{
    const rd_kafka_metadata_t *metadata;
    return connect_reader(reader, &(struct error){0}) &&
                   !rd_kafka_metadata(reader->consumer, true, NULL, &metadata, wait_ms)
               ? metadata
               : NULL;
}

void offset_reader_close(struct offset_reader *reader)
{
    kafka_destroy(reader->consumer);
    reader->consumer = NULL;
}
