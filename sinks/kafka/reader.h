/* reader.h: reads the committed records of partition 0 of one topic, from a chosen offset.
 *
 * It uses librdkafka's simple consumer, because the high-level one needs a consumer group, and so
 * an ACL for that group. */
#pragma once

#include "common/kafka/client.h"

/* A zeroed reader is closed. */
struct kafka_reader {
    struct kafka_client *client;
    const char *name; /* of the topic; borrowed */
    rd_kafka_t *consumer;
    rd_kafka_topic_t *topic;
    rd_kafka_queue_t *queue;
    bool is_started;
    int64_t look_due_ms; /* for kafka_reader_is_deleted */
};

/* What a reader does if the offset that it is about to read is no longer in the topic. */
enum on_gap { GAP_IS_ERROR, GAP_IS_SKIPPED };

/* Close the reader even after a failure. */
bool kafka_reader_open(struct kafka_reader *reader, struct kafka_client *client, const char *name,
                       enum on_gap on_gap, struct error *err);
void kafka_reader_close(struct kafka_reader *reader);

/* Asks the brokers for the first offset that the topic still has, and for the end of what is
 * committed. */
bool kafka_reader_bounds(struct kafka_reader *reader, int64_t *first, int64_t *end,
                         struct error *err);
/* Starts reading at that offset, or starts again. */
bool kafka_reader_seek(struct kafka_reader *reader, int64_t offset, struct error *err);
/* The next record or error, for rd_kafka_message_destroy; NULL if none comes in that time. */
rd_kafka_message_t *kafka_reader_next(struct kafka_reader *reader, int wait_ms);

/* These two ask no broker, and give a negative number until the offset is known. The position
 * moves with transaction markers too, which kafka_reader_next does not return. */
int64_t kafka_reader_position(const struct kafka_reader *reader);
int64_t kafka_reader_first(const struct kafka_reader *reader);

/* Whether the brokers say that there is no such topic, which the consumer does not always report.
 * It asks them only every few seconds, and does not wait long. */
bool kafka_reader_is_deleted(struct kafka_reader *reader);

/* Says why the topic cannot be read. Returns false. */
bool kafka_reader_explain(const struct kafka_reader *reader, rd_kafka_resp_err_t code,
                          struct error *err);
