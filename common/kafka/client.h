/* client.h: a librdkafka producer that keeps order, and remembers what went wrong. */
#pragma once

#include <librdkafka/rdkafka.h>
#include <stdatomic.h>

#include "common/base/cancel.h"
#include "common/config/job.h"

enum { KAFKA_REQUEST_TIMEOUT_MS = 15000 };

struct kafka_client {
    rd_kafka_t *producer;
    const struct job *job;
    struct cancel *cancel;
    char identity[160];
    char *state_name; /* of the state's topic; NULL without transactions */
    char *transactional_id;
    bool in_transaction;
    uint64_t queue_bytes, batch_bytes; /* the most that the producer buffers, and sends at once */
    uint64_t message_bytes;            /* and takes as one message */
    char partitioner[32];              /* the property's value */

    atomic_bool *is_away; /* every broker is down; or NULL, if nobody asks */
    bool has_lost;        /* a message: nothing after it may be checkpointed */
    struct error loss;
    char last_error[512]; /* the library's latest */
    int64_t error_logged_ms;
    /* Why the broker's authentication or TLS has refused it, which waiting will not mend; or 0. */
    rd_kafka_resp_err_t refusal;
};

/* The job, the cancel and the flag must outlive the client. */
struct kafka_client_options {
    const struct job *job;
    struct cancel *cancel;
    atomic_bool *is_away; /* or NULL */
    bool is_transactional;
    bool is_trial; /* it must not fence a running job */
};

/* The client must not move afterwards. Close it even after a failure. */
bool kafka_client_open(struct kafka_client *client, const struct kafka_client_options *options,
                       struct error *err);
void kafka_client_close(struct kafka_client *client);

/* Collects delivery reports, waiting for one if need be. False once a message has been lost. */
bool kafka_client_poll(struct kafka_client *client, int timeout_ms, struct error *err);

/* The library says when the brokers are gone, but not when they are back. */
void kafka_client_look_for_brokers(struct kafka_client *client);

/* For a loop that has been waiting on the brokers since that time, which this moves. With
 * transactions it gives up once they are silent, since nothing can then be repeated. */
bool kafka_client_wait(struct kafka_client *client, int64_t *since_ms, struct error *err);

struct message {
    rd_kafka_topic_t *topic;
    int32_t partition;
    const char *key; /* these two may be NULL */
    size_t key_length;
    const char *value;
    size_t length;
    const char *headers; /* as a record writer has them */
    size_t headers_length;
};

/* Copies the message. Blocks while the producer's queue is full. */
bool kafka_client_produce(struct kafka_client *client, const struct message *message,
                          struct error *err);
/* Waits until the brokers have answered for every message. */
bool kafka_client_drain(struct kafka_client *client, struct error *err);

/* What has been produced since the queue was last empty. */
struct load {
    uint64_t partitions, messages, bytes;
};

/* Waits until no more is queued than keeps those partitions busy. */
bool kafka_client_keep_pace(struct kafka_client *client, const struct load *load,
                            struct error *err);

/* Of every topic, since asking for one by name can create it. NULL on failure. */
const rd_kafka_metadata_t *kafka_client_metadata(struct kafka_client *client, struct error *err);
/* The reply to an admin request, for rd_kafka_event_destroy; NULL if a stop is asked for first.
 * Takes the queue over. */
rd_kafka_event_t *kafka_await_reply(const struct kafka_client *client, rd_kafka_queue_t *replies,
                                    struct error *err);

/* Says why a message for this topic was not taken. Returns false. */
bool kafka_explain(rd_kafka_resp_err_t code, const char *topic, size_t bytes, struct error *err);
