#include "sinks/kafka/state.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/config/source_kind.h"
#include "common/state/home.h"
#include "common/state/lookup.h"
#include "common/state/requests.h"
#include "sinks/kafka/topic_config.h"
#include "sinks/kafka/transaction.h"

#include <inttypes.h>
#include <stdlib.h>

enum { PARTITION = 0, POLL_MS = 100 };

void kafka_state_init(struct kafka_state *state, struct topics *topics,
                      const struct sink_request *request)
{
    struct requests requests = {0};
    if (request->records)
        requests_read(&requests, request->records);
    bool is_mirrored = json_get_bool(request->checkpoint, CHECKPOINT_HOLDS_STATE);
    *state = (struct kafka_state){
        .topics = topics,
        .log.ownership = request->ownership,
        .mirror = is_mirrored ? request->records : NULL,
        .is_mirrored = is_mirrored,
        .own_sequence = is_mirrored ? 0 : json_get_u64(request->checkpoint, CHECKPOINT_SEQUENCE),
        .is_discarded =
            request->is_reset || requests.reset || !job_source_kind(request->job)->can_resume};
    requests_free(&requests);
}

static bool load(struct kafka_state *state, struct error *err)
{
    struct kafka_client *client = state->topics->client;
    /* A directory that a worker has used does not mirror the records of its side files. */
    char *home = NULL;
    bool ok = (!state->mirror || home_read(client->job->state, &home, err)) &&
              topic_config_check_state(client, err) &&
              state_log_load(&state->log, client, home ? NULL : state->mirror, err);
    free(home);
    return ok;
}

/* An incomplete state does no harm if the job is about to replace it. */
static bool check_complete(const struct kafka_state *state, struct error *err)
{
    const struct state_log *log = &state->log;
    if (state_log_is_complete(log) || state->is_discarded ||
        state->own_sequence > records_sequence(&log->set.records))
        return true;
    char cause[160] = "its records have been removed or changed by something other than the job";
    if (log->first)
        snprintf(cause, sizeof cause,
                 "its records before offset %" PRId64
                 " have expired or been deleted. See that its cleanup.policy is compact alone",
                 log->first);
    return error_set(
        err, ERROR_SETUP,
        "the job's state in the topic %s is incomplete: %s. If you have the state "
        "directory of the job's last run, run it once with sink.delivery=at-least-once; "
        "the run after that restores the topic. Otherwise run 'tailrace reset --yes', "
        "and empty the consumers' tables, since the job then starts anew and sends no "
        "truncate event",
        log->reader.name, cause);
}

/* This comes before the claim, whose record would make the topic look like one that was reset. */
static bool check_not_deleted(const struct kafka_state *state, struct error *err)
{
    const struct kafka_client *client = state->topics->client;
    return !state->is_mirrored || state->is_discarded || state->log.end ||
           error_set(err, ERROR_SETUP,
                     "the sink no longer has the state that %s mirrors: the topic %s has been "
                     "deleted, or its ACLs hide it. To go on from that directory, run the job once "
                     "with sink.delivery=at-least-once; the run after that restores the topic. To "
                     "start again, run: tailrace reset --yes",
                     client->job->state, client->state_name);
}

static void copy_records(const struct kafka_state *state, struct map *records)
{
    map_free(records, free);
    MAP_EACH(record, &state->log.set.records)
        map_put(records, record->key, string_copy(record->value));
    /* The caller removes the records that it does not want, and only that commit makes an
     * incomplete topic usable again. So it must get something to remove, even if every record has
     * expired. */
    if (!state_log_is_complete(&state->log))
        map_put(records, MANIFEST_KEY, string_copy("{}"));
}

static bool is_still_ours(const struct kafka_state *state, struct error *err)
{
    return ownership_check(state->log.ownership, state->topics->client->job, err);
}

static bool await_rival(struct kafka_state *state, struct error *err)
{
    if (ownership_awaits_rival(state->log.ownership))
        log_info("another process may have taken the job over; waiting up to %d s for its claim",
                 OWNERSHIP_PATIENCE_S);
    bool ok = true;
    while (ok && ownership_awaits_rival(state->log.ownership))
        ok = state_log_read(&state->log, POLL_MS, err) &&
             cancel_check(state->topics->client->cancel, err);
    return ok;
}

bool kafka_state_recall(struct kafka_state *state, struct map *records, struct error *err)
{
    bool exists;
    bool ok = topics_find_state(state->topics, &exists, err) && (!exists || load(state, err)) &&
              check_not_deleted(state, err) && is_still_ours(state, err);
    state->mirror = NULL;
    if (!ok || !exists)
        return ok;
    if (!check_complete(state, err))
        return false;
    copy_records(state, records);
    return await_rival(state, err) && is_still_ours(state, err);
}

/* Sends a state record in the open transaction, or in a new one. A NULL value is a tombstone. */
static bool produce(struct kafka_state *state, const char *key, const char *value,
                    struct error *err)
{
    struct kafka_client *client = state->topics->client;
    const struct topic *topic = topics_get_state(state->topics, err);
    return topic && kafka_transaction_begin(client, topic->name, err) &&
           kafka_client_produce(client,
                                &(struct message){topic->handle, PARTITION, key, strlen(key), value,
                                                  .length = value ? strlen(value) : 0},
                                err);
}

bool kafka_state_needs_repair(const struct kafka_state *state)
{
    return kafka_reader_first(&state->log.reader) > state->base;
}

/* Whether enough has been written since the base to justify a rewrite. The threshold keeps rewrites
 * to at most half of what is written, however large the state is. */
static bool has_outgrown_base(const struct kafka_state *state)
{
    enum { OFFSET_BYTES = 80, LEAST_BYTES = 256 << 10, GROWTH = 3 }; /* a marker has 78 bytes */
    const struct state_log *log = &state->log;
    uint64_t since_base =
        log->bytes - state->base_bytes + OFFSET_BYTES * (uint64_t)(log->next - state->base);
    return since_base >
           LEAST_BYTES + GROWTH * (log->set.bytes + OFFSET_BYTES * log->set.records.count);
}

/* What is written from now on lands at or after the offset that has been read up to. */
static bool begin_rewrite(struct kafka_state *state, struct error *err)
{
    int64_t first = kafka_reader_first(&state->log.reader);
    if (first > state->base)
        log_warning("the brokers have deleted records of the job's state, so it is written again. "
                    "See that the cleanup.policy of the topic %s is compact alone",
                    state->log.reader.name);
    state->rewrite.is_underway = true;
    state->rewrite.base = first > state->log.next ? first : state->log.next;
    state->rewrite.base_bytes = state->log.bytes;
    MAP_EACH(record, &state->log.set.records)
        strings_add(&state->rewrite.keys, record->key, strlen(record->key));
    return produce(state, OWNER_KEY, state->claim, err);
}

/* Writes the next part of the records. Parts keep each transaction short, even on a slow link. */
static bool continue_rewrite(struct kafka_state *state, struct error *err)
{
    enum { PART_BYTES = 256 << 10 };
    struct strings *keys = &state->rewrite.keys;
    bool ok = true;
    for (size_t bytes = 0; ok && keys->count && bytes < PART_BYTES;) {
        char *key = keys->items[--keys->count];
        const char *value = map_get(&state->log.set.records, key);
        bytes += value ? strlen(key) + strlen(value) : 0;
        ok = !value || produce(state, key, value, err);
        free(key);
    }
    if (ok && !keys->count) {
        strings_free(keys);
        state->rewrite.is_underway = false;
        state->base = state->rewrite.base;
        state->base_bytes = state->rewrite.base_bytes;
    }
    return ok;
}

static bool is_rewrite_due(const struct kafka_state *state)
{
    return !state->rewrite.is_underway &&
           (has_outgrown_base(state) || kafka_state_needs_repair(state));
}

bool kafka_state_commit(struct kafka_state *state, const struct map *changes, struct error *err)
{
    MAP_EACH(record, changes) {
        if (text_equal(record->key, MANIFEST_KEY))
            continue;
        record_set_put(&state->log.set, record->key, record->value);
        if (!produce(state, record->key, record->value, err))
            return false;
    }
    if ((is_rewrite_due(state) && !begin_rewrite(state, err)) ||
        (state->rewrite.is_underway && !continue_rewrite(state, err)))
        return false;
    char *manifest = manifest_write(&state->log.set, state->base);
    bool ok = produce(state, MANIFEST_KEY, manifest, err) &&
              kafka_transaction_commit(state->topics->client, err);
    free(manifest);
    return ok;
}

/* A claim is committed without a manifest, because the last owner may have committed more than this
 * process has read. */
static bool commit_claim(struct kafka_state *state, struct error *err)
{
    free(state->claim);
    state->claim = ownership_claim(state->log.ownership);
    return produce(state, OWNER_KEY, state->claim, err) &&
           kafka_transaction_commit(state->topics->client, err);
}

/* Does a whole rewrite at the start, because a short run may have too few checkpoints for one. */
static bool rewrite_if_due(struct kafka_state *state, struct error *err)
{
    if (!state_log_is_complete(&state->log) || state->is_discarded || !is_rewrite_due(state))
        return true;
    do {
        if (!kafka_state_commit(state, &(struct map){0}, err) ||
            !kafka_state_check_owner(state, err) ||
            !cancel_check(state->topics->client->cancel, err))
            return false;
    } while (state->rewrite.is_underway);
    return true;
}

bool kafka_state_claim(struct kafka_state *state, struct map *records, struct error *err)
{
    if (!commit_claim(state, err) || (!state->log.reader.consumer && !load(state, err)) ||
        !state_log_read_to_claim(&state->log, err) || !is_still_ours(state, err) ||
        !check_complete(state, err))
        return false;
    copy_records(state, records);
    state->base = state_log_base(&state->log);
    return rewrite_if_due(state, err);
}

bool kafka_state_check_owner(struct kafka_state *state, struct error *err)
{
    return state_log_skim(&state->log, err) && is_still_ours(state, err);
}

void kafka_state_close(struct kafka_state *state)
{
    state_log_close(&state->log);
    strings_free(&state->rewrite.keys);
    free(state->claim);
}
