/* kafka.c: a topic for each table, keyed by the row's key. At least once.
 *
 * A checkpoint waits until the brokers have acknowledged every message before it. */
#include "cdc/base/clock.h"
#include "sinks/format/encoder.h"
#include "sinks/kafka_topics.h"

struct kafka_sink {
    struct sink sink;
    struct kafka_client client;
    struct topics topics;
    struct encoder *encoder;
    struct buffer key, value;
};

/* A full queue is back-pressure: wait for deliveries, then try again. */
static bool produce(struct kafka_sink *kafka, const struct topic *topic, int32_t partition,
                    struct error *err)
{
    while (rd_kafka_produce(topic->handle, partition, RD_KAFKA_MSG_F_COPY, kafka->value.data,
                            kafka->value.length, kafka->key.length ? kafka->key.data : NULL,
                            kafka->key.length, NULL) != 0) {
        rd_kafka_resp_err_t code = rd_kafka_last_error();
        if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL)
            return kafka_explain(code, topic->name, kafka->value.length, err);
        if (kafka->value.length > kafka->client.queue_bytes)
            return error_set(err, ERROR_FATAL,
                             "an event of %zu bytes for the topic %s is larger than the producer's "
                             "queue. Raise queue.buffering.max.kbytes in sink.properties",
                             kafka->value.length, topic->name);
        if (!kafka_client_poll(&kafka->client, 1, err))
            return false;
    }
    return true;
}

/* Each partition's reader has rows to forget, and needs to know at which point. */
static bool produce_everywhere(struct kafka_sink *kafka, const struct topic *topic,
                               struct error *err)
{
    if (!topics_refresh(&kafka->topics, err))
        return false;
    for (int32_t partition = 0; partition < topic->partitions; partition++)
        if (!produce(kafka, topic, partition, err))
            return false;
    return true;
}

static bool send_change(struct kafka_sink *kafka, const struct topic *topic,
                        const struct change *change, struct error *err)
{
    buffer_clear(&kafka->key);
    buffer_clear(&kafka->value);
    encoder_add_key(kafka->encoder, change, &kafka->key);
    encoder_add_event(kafka->encoder, change, &kafka->value);
    if (change->op == OP_TRUNCATE)
        return produce_everywhere(kafka, topic, err);
    /* Only one partition can keep the changes of a table without a key in order. */
    return produce(kafka, topic, kafka->key.length ? RD_KAFKA_PARTITION_UA : 0, err);
}

static bool kafka_write(struct sink *sink, const struct batch *batch, struct error *err)
{
    struct kafka_sink *kafka = (struct kafka_sink *)sink;
    const struct topic *topic = NULL;
    encoder_start_batch(kafka->encoder, clock_wall_ms());
    for (size_t i = 0; i < batch->count; i++) {
        const struct change *change = &batch->changes[i];
        if (!i || change->origin != change[-1].origin)
            topic = topics_get(&kafka->topics, change->op == OP_SCHEMA ? NULL : change->table, err);
        if (!topic || !send_change(kafka, topic, change, err))
            return false;
    }
    return kafka_client_poll(&kafka->client, 0, err);
}

static bool kafka_prepare(struct sink *sink, struct table *const *tables, size_t count,
                          struct error *err)
{
    return topics_ensure(&((struct kafka_sink *)sink)->topics, tables, count, err);
}

static bool kafka_idle(struct sink *sink, struct error *err)
{
    return kafka_client_poll(&((struct kafka_sink *)sink)->client, 0, err);
}

static bool kafka_flush(struct sink *sink, cJSON *mark, struct error *err)
{
    enum { STEP_MS = 100 };
    struct kafka_client *client = &((struct kafka_sink *)sink)->client;
    /* Ends at the latest when message.timeout.ms fails a message. */
    while (rd_kafka_flush(client->producer, STEP_MS) != RD_KAFKA_RESP_ERR_NO_ERROR)
        if (!kafka_idle(sink, err))
            return false;
    sink_mark_identity(mark, client->identity);
    return kafka_idle(sink, err);
}

static void kafka_close(struct sink *sink)
{
    struct kafka_sink *kafka = (struct kafka_sink *)sink;
    topics_free(&kafka->topics);
    kafka_client_close(&kafka->client);
    encoder_free(kafka->encoder);
    buffer_free(&kafka->key);
    buffer_free(&kafka->value);
    free(kafka);
}

struct sink *kafka_sink_open(const struct sink_request *request, struct error *err)
{
    static const struct sink_ops ops = {.prepare = kafka_prepare,
                                        .write = kafka_write,
                                        .flush = kafka_flush,
                                        .idle = kafka_idle,
                                        .close = kafka_close};
    struct kafka_sink *kafka = memory_zeroed(1, sizeof *kafka);
    kafka->sink.ops = &ops;
    kafka->topics.client = &kafka->client;
    kafka->encoder = encoder_new(request->job);
    if (kafka_client_open(&kafka->client, request, err))
        return &kafka->sink;
    kafka_close(&kafka->sink);
    return NULL;
}
