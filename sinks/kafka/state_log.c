#include "sinks/kafka/state_log.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/number.h"
#include "common/base/text.h"
#include "common/model/records.h"
#include "sinks/ownership.h"

#include <stdlib.h>

/* PATIENCE_MS is as long as librdkafka itself waits for one request. */
enum { POLL_MS = 100, PATIENCE_MS = 60000, TAIL_OFFSETS = 1024, LONG_READ_OFFSETS = 100000 };

/* The state directory's records, and whether the topic has been seen to pass through them. */
struct mirror {
    const struct map *records;
    bool has_met_mark, has_met_position;
};

static rd_kafka_message_t *fetch(struct state_log *log, int wait_ms)
{
    rd_kafka_message_t *message = log->unread;
    log->unread = NULL;
    return message ? message : kafka_reader_next(&log->reader, wait_ms);
}

static void apply(struct state_log *log, const char *key, const char *value)
{
    bool is_manifest = text_equal(key, MANIFEST_KEY);
    log->has_manifest = is_manifest && value;
    log->has_records |= !is_manifest;
    if (log->has_manifest)
        log->manifest = manifest_read(value);
    else if (!is_manifest)
        record_set_put(&log->set, key, value);
}

static void compare_with_mirror(struct mirror *mirror, const char *key, const char *value)
{
    if (!value || !text_equal(value, map_get(mirror->records, key)))
        return;
    mirror->has_met_mark |= text_equal(key, RECORD_SINK);
    mirror->has_met_position |= text_equal(key, RECORD_POSITION);
}

/* Notes an owner record, and if `applies` puts any other in the set. Destroys the message. `mirror`
 * may be NULL. */
static bool take(struct state_log *log, rd_kafka_message_t *message, bool applies,
                 struct mirror *mirror, struct error *err)
{
    bool ok = !message->err || message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF ||
              kafka_reader_explain(&log->reader, message->err, err);
    if (!message->err && message->key) {
        char *key = string_slice(message->key, message->key_len);
        char *value = message->payload ? string_slice(message->payload, message->len) : NULL;
        log->next = message->offset + 1;
        log->bytes += message->key_len + message->len;
        if (text_equal(key, OWNER_KEY)) {
            log->has_owner = true;
            ok = !value || ownership_read(log->ownership, value, err);
        } else if (applies) {
            apply(log, key, value);
        }
        if (mirror)
            compare_with_mirror(mirror, key, value);
        free(key);
        free(value);
    }
    rd_kafka_message_destroy(message);
    return ok;
}

/* Waits for the next record, or for the end of the topic, for as long as the reader moves at all:
 * there can be millions of transaction markers in between. NULL on failure. */
static rd_kafka_message_t *await_message(struct state_log *log, int64_t *moved_ms,
                                         struct error *err)
{
    for (int64_t position = -1; cancel_check(log->reader.client->cancel, err);) {
        rd_kafka_message_t *message = fetch(log, POLL_MS);
        if (message) {
            *moved_ms = message->err ? *moved_ms : clock_steady_ms();
            return message;
        }
        int64_t reached = kafka_reader_position(&log->reader);
        if (reached != position)
            *moved_ms = clock_steady_ms();
        position = reached;
        if (clock_steady_ms() - *moved_ms > PATIENCE_MS) {
            error_set(err, ERROR_TRANSIENT,
                      "cannot read the topic %s to its end: nothing more has come for %d s. Check "
                      "the brokers, and that no other producer has a transaction open in it",
                      log->reader.name, PATIENCE_MS / 1000);
            break;
        }
    }
    return NULL;
}

static void drop_unread(struct state_log *log)
{
    if (log->unread)
        rd_kafka_message_destroy(log->unread);
    log->unread = NULL;
}

/* Starts again with an empty set, or with the mirror's, and reads from there to the known end. The
 * topic's own end runs away from a reader for as long as another process commits. */
static bool read_from(struct state_log *log, int64_t from, struct mirror *mirror, struct error *err)
{
    drop_unread(log);
    record_set_free(&log->set);
    log->from = log->next = from > log->first ? from : log->first;
    log->bytes = 0;
    log->has_manifest = log->has_records = log->has_owner = false;
    if (mirror)
        MAP_EACH(record, mirror->records)
            if (!text_after(record->key, RECORD_REQUEST) && !text_equal(record->key, MANIFEST_KEY))
                record_set_put(&log->set, record->key, record->value);
    if (log->end - log->from > LONG_READ_OFFSETS)
        log_info("reading the job's state from %s offsets of the topic %s",
                 group_digits((uint64_t)(log->end - log->from)).text, log->reader.name);
    bool ok = kafka_reader_seek(&log->reader, log->from, err);
    int64_t moved_ms = clock_steady_ms();
    /* The last offset is a transaction's marker, and waiting for that would cost another fetch. */
    for (bool is_done = log->from >= log->end; ok && !is_done;) {
        rd_kafka_message_t *message = await_message(log, &moved_ms, err);
        if (!message)
            return false;
        is_done = message->err || message->offset + 2 >= log->end;
        if (!message->err && message->offset >= log->end)
            log->unread = message;
        else
            ok = take(log, message, true, mirror, err);
    }
    log->has_all_history = !log->from && (log->has_owner || !log->has_records);
    return ok;
}

/* If the directory mirrors a checkpoint in the topic's tail, its records and that tail make up the
 * state. A topic that has lost its start is left to be refused. */
static bool read_tail_over_mirror(struct state_log *log, const struct map *records,
                                  struct error *err)
{
    struct mirror mirror = {.records = records};
    if (!read_from(log, log->from, &mirror, err))
        return false;
    log->has_all_history = mirror.has_met_mark && mirror.has_met_position;
    if (!log->has_all_history)
        return read_from(log, 0, NULL, err);
    log->from = 0;
    return true;
}

static bool read_current(struct state_log *log, const struct map *mirror, struct error *err)
{
    enum { WIDENING = 16 };
    int64_t span = TAIL_OFFSETS;
    do {
        if (!read_from(log, log->end - span, NULL, err))
            return false;
        /* Each wider span reads the last one again, so once a span would be a large part of the
         * topic, the whole topic is read. */
        span *= WIDENING;
        span = span * WIDENING < log->end - log->first ? span : log->end;
    } while (!log->has_manifest && !log->has_records && log->from > log->first);
    if (log->from == log->first || (log->has_manifest && log->from <= log->manifest.from))
        return true;
    if (log->has_manifest)
        return read_from(log, log->manifest.from, NULL, err);
    return mirror && !log->first ? read_tail_over_mirror(log, mirror, err)
                                 : read_from(log, 0, NULL, err);
}

bool state_log_load(struct state_log *log, struct kafka_client *client, const struct map *mirror,
                    struct error *err)
{
    enum { TRIES = 3 };
    if (!kafka_reader_open(&log->reader, client, client->state_name, GAP_IS_ERROR, err))
        return false;
    /* While another process commits, compaction can remove a record that this one has yet to read,
     * in favour of one beyond the end that it knows. */
    for (int tries = 0; tries < TRIES && !state_log_is_complete(log); tries++) {
        int64_t end = log->end;
        if (!kafka_reader_bounds(&log->reader, &log->first, &log->end, err))
            return false;
        if (tries && log->end == end)
            break;
        if (!read_current(log, mirror, err))
            return false;
    }
    return true;
}

bool state_log_read_to_claim(struct state_log *log, struct error *err)
{
    for (int64_t moved_ms = clock_steady_ms(); !log->ownership->is_current;) {
        rd_kafka_message_t *message = await_message(log, &moved_ms, err);
        if (!message || !take(log, message, true, NULL, err))
            return false;
    }
    return true;
}

bool state_log_read(struct state_log *log, int wait_ms, struct error *err)
{
    rd_kafka_message_t *message = fetch(log, wait_ms);
    return !message || take(log, message, true, NULL, err);
}

bool state_log_skim(struct state_log *log, struct error *err)
{
    for (rd_kafka_message_t *message; (message = fetch(log, 0));)
        if (!take(log, message, false, NULL, err))
            return false;
    return true;
}

/* Compaction leaves a topic's first offset at 0, and both retention and DeleteRecords raise it. So
 * that offset can vouch for a topic that 0.1.0 wrote, which has no manifest. */
bool state_log_is_complete(const struct state_log *log)
{
    return log->has_manifest ? manifest_matches(&log->manifest, &log->set) : log->has_all_history;
}

int64_t state_log_base(const struct state_log *log)
{
    return log->has_manifest && log->manifest.from > log->from && state_log_is_complete(log)
               ? log->manifest.from
               : log->from;
}

void state_log_close(struct state_log *log)
{
    drop_unread(log);
    kafka_reader_close(&log->reader);
    record_set_free(&log->set);
}
