#include "sinks/kafka/state.h"

#include "cdc/base/clock.h"
#include "cdc/base/log.h"
#include "cdc/base/text.h"
#include "sinks/kafka/transaction.h"

#include <stdlib.h>

enum { PARTITION = 0, POLL_MS = 100 };

static bool start_reading(struct kafka_state *state, struct error *err)
{
    struct kafka_client *client = state->topics->client;
    if (state->consumer)
        return true;
    if (!topics_check_compacted(state->topics, err) ||
        !(state->consumer = kafka_client_new_consumer(client, err)))
        return false;
    /* The old interface, since the new one needs a group, and so an ACL for that. */
    state->reading = rd_kafka_topic_new(state->consumer, client->state_name, NULL);
    /* From 0, since the library waits half a second before it asks where the beginning is. */
    return (state->reading && rd_kafka_consume_start(state->reading, PARTITION, 0) == 0) ||
           error_set(err, ERROR_TRANSIENT, "cannot read the topic %s: %s", client->state_name,
                     rd_kafka_err2str(rd_kafka_last_error()));
}

/* `records` may be NULL. */
static bool take(struct kafka_state *state, const rd_kafka_message_t *message, struct map *records,
                 struct error *err)
{
    if (message->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        return error_set(err, ERROR_SETUP,
                         "the user may not read the topic %s, which holds the job's state. Allow "
                         "that in its ACLs",
                         state->topics->client->state_name);
    if (message->err || !message->key)
        return true;
    char *key = string_slice(message->key, message->key_len);
    char *value = message->payload ? string_slice(message->payload, message->len) : NULL;
    bool ok = true;
    if (text_equal(key, OWNER_KEY))
        ok = !value || tenure_read(state->tenure, value, err);
    else if (records)
        free(value ? map_put(records, key, string_copy(value)) : map_remove(records, key));
    free(key);
    free(value);
    return ok;
}

/* Whether it is the last that the topic had when the first was read, but for its commit's marker.
 * The end itself runs away from a reader for as long as another process commits. */
static bool is_last_known(const struct kafka_state *state, const rd_kafka_message_t *message,
                          int64_t *end)
{
    if (message->err)
        return message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (*end <= 0)
        rd_kafka_get_watermark_offsets(state->consumer, state->topics->client->state_name,
                                       PARTITION, &(int64_t){0}, end);
    return *end > 0 && message->offset + 2 >= *end;
}

/* Up to the record of the latest claim; or else about as far as is committed. */
static bool read_until(struct kafka_state *state, bool to_claim, struct map *records,
                       struct error *err)
{
    struct kafka_client *client = state->topics->client;
    int64_t heard_ms = clock_steady_ms(), end = 0;
    bool ok = start_reading(state, err), is_done = false;
    while (ok && !is_done && (ok = cancel_check(client->cancel, err))) {
        rd_kafka_message_t *message = rd_kafka_consume(state->reading, PARTITION, POLL_MS);
        if (message) {
            heard_ms = message->err ? heard_ms : clock_steady_ms();
            ok = take(state, message, records, err);
            is_done = to_claim ? state->tenure->is_current : is_last_known(state, message, &end);
            rd_kafka_message_destroy(message);
        }
        if (ok && !is_done && clock_steady_ms() - heard_ms > KAFKA_REQUEST_TIMEOUT_MS)
            ok = error_set(err, ERROR_TRANSIENT,
                           "cannot read the topic %s to its end. Check the brokers",
                           client->state_name);
    }
    return ok;
}

static bool is_still_ours(const struct kafka_state *state, struct error *err)
{
    return tenure_check(state->tenure, state->topics->client->job, err);
}

static bool await_rival(struct kafka_state *state, struct map *records, struct error *err)
{
    if (tenure_awaits_rival(state->tenure))
        log_info("another process may have taken the job over; waiting up to %d s for its claim",
                 TENURE_PATIENCE_S);
    bool ok = true;
    while (ok && tenure_awaits_rival(state->tenure)) {
        rd_kafka_message_t *message = rd_kafka_consume(state->reading, PARTITION, POLL_MS);
        ok = (!message || take(state, message, records, err)) &&
             cancel_check(state->topics->client->cancel, err);
        if (message)
            rd_kafka_message_destroy(message);
    }
    return ok;
}

bool kafka_state_recall(struct kafka_state *state, struct map *records, struct error *err)
{
    bool exists;
    return topics_find_state(state->topics, &exists, err) &&
           (!exists ||
            (read_until(state, false, records, err) && await_rival(state, records, err))) &&
           is_still_ours(state, err);
}

bool kafka_state_commit(struct kafka_state *state, const struct map *changes, struct error *err)
{
    struct kafka_client *client = state->topics->client;
    const struct topic *topic = topics_get_state(state->topics, err);
    if (!topic || !kafka_transaction_begin(client, err))
        return false;
    MAP_EACH(record, changes) {
        struct message message = {
            topic->handle, PARTITION,
            record->key,   strlen(record->key),
            record->value, .length = record->value ? strlen(record->value) : 0};
        if (!kafka_client_produce(client, &message, err))
            return false;
    }
    return kafka_transaction_commit(client, err);
}

static bool commit_claim(struct kafka_state *state, struct error *err)
{
    struct map record = {0};
    map_put(&record, OWNER_KEY, tenure_claim(state->tenure));
    bool ok = kafka_state_commit(state, &record, err);
    map_free(&record, free);
    return ok;
}

bool kafka_state_claim(struct kafka_state *state, struct map *records, struct error *err)
{
    return kafka_transactions_init(state->topics->client, err) && commit_claim(state, err) &&
           read_until(state, true, records, err) && is_still_ours(state, err);
}

bool kafka_state_check_owner(struct kafka_state *state, struct error *err)
{
    bool ok = true;
    rd_kafka_poll(state->consumer, 0);
    for (rd_kafka_message_t *message;
         ok && (message = rd_kafka_consume(state->reading, PARTITION, 0));) {
        ok = take(state, message, NULL, err);
        rd_kafka_message_destroy(message);
    }
    return ok && is_still_ours(state, err);
}

void kafka_state_close(struct kafka_state *state)
{
    if (state->reading) {
        rd_kafka_consume_stop(state->reading, PARTITION);
        rd_kafka_topic_destroy(state->reading);
    }
    if (state->consumer)
        rd_kafka_destroy(state->consumer);
}
