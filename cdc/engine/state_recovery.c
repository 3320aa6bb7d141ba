#include "cdc/engine/state_recovery.h"

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/model/records.h"
#include "common/state/lookup.h"

#include <stdlib.h>

/* Copies either the records that are requests, or all the others. */
static void copy_records(struct map *to, const struct map *from, bool requests)
{
    MAP_EACH(record, from)
        if ((text_after(record->key, RECORD_REQUEST) != NULL) == requests)
            free(map_put(to, record->key, string_copy(record->value)));
}

/* Makes `records` the authority's state plus the directory's requests. A request to reset drops all
 * the state, and is settled by the first commit after it. */
static void take_from(struct state_recovery *recovery, const struct map *authority)
{
    map_free(&recovery->records, free);
    copy_records(&recovery->records, &recovery->local, true);
    copy_records(&recovery->records, authority, false);
    requests_read(&recovery->requests, &recovery->records);
    if (!recovery->requests.reset)
        return;
    map_free(&recovery->records, free);
    copy_records(&recovery->records, &recovery->local, true);
}

bool recovery_open(struct state_recovery *recovery, bool creates, struct error *err)
{
    struct pipeline *pipeline = recovery->pipeline;
    const char *directory = recovery->request.job->state;
    if (!pipeline->state && !creates && !state_exists(directory))
        return true;
    pipeline->state = pipeline->state ? pipeline->state : state_own(directory, err);
    pipeline->gauges.has_directory = pipeline->state != NULL;
    if (!pipeline->state || !state_load(pipeline->state, &recovery->local, err)) {
        state_close(pipeline->state);
        pipeline->state = NULL;
        pipeline->gauges.has_directory = false;
        return false;
    }
    take_from(recovery, &recovery->local);
    if (recovery->requests.reset)
        pipeline_close_sink(pipeline);
    return records_check(&recovery->records, err);
}

bool recovery_open_sink(struct state_recovery *recovery, struct error *err)
{
    static const struct map none = {0};
    const struct map *records =
        records_are_of_queries(&recovery->records) ? &none : &recovery->records;
    cJSON *checkpoint = records_parse(records, RECORD_SINK);
    recovery->request.checkpoint = checkpoint;
    recovery->request.records = records;
    recovery->pipeline->sink = sink_open(&recovery->request, err);
    recovery->request.checkpoint = NULL;
    cJSON_Delete(checkpoint);
    return recovery->pipeline->sink != NULL;
}

/* Returns false if the sink lacks the state that the directory mirrors. */
static bool choose_authority(struct state_recovery *recovery)
{
    cJSON *local = records_parse(&recovery->local, RECORD_SINK),
          *in_sink = records_parse(&recovery->in_sink, RECORD_SINK);
    bool is_mirror = json_get_bool(local, CHECKPOINT_HOLDS_STATE),
         is_lost = is_mirror && !in_sink && !recovery->follows_reset;
    bool is_ahead = !is_mirror && json_get_u64(local, CHECKPOINT_SEQUENCE) >
                                      json_get_u64(in_sink, CHECKPOINT_SEQUENCE);
    cJSON_Delete(local);
    cJSON_Delete(in_sink);
    take_from(recovery, is_ahead || is_lost ? &recovery->local : &recovery->in_sink);
    return !is_lost || recovery->requests.reset;
}

bool recovery_consult_sink(struct state_recovery *recovery, struct error *err)
{
    if (!recovery_open_sink(recovery, err))
        return false;
    struct sink *sink = recovery->pipeline->sink;
    int64_t left_ms;
    if (!sink->ops->state_store->recall(sink, &recovery->in_sink, err) ||
        !side_replication_left_ms(recovery->pipeline->replication, &recovery->in_sink, &left_ms,
                                  err) ||
        !requests_drop_older(left_ms, &recovery->local, recovery->pipeline->state, err))
        return false;
    /* A reset leaves the ownership record in the sink, whereas a deleted topic has none. */
    recovery->follows_reset = recovery->has_worker && recovery->request.ownership->top_epoch;
    choose_authority(recovery); /* a record may yet appear, until the sink is claimed */
    return recovery->requests.reset || records_check(&recovery->in_sink, err);
}

bool recovery_claim_sink(struct state_recovery *recovery, struct error *err)
{
    struct sink *sink = recovery->pipeline->sink;
    if (!sink->ops->state_store->claim(sink, &recovery->in_sink, err))
        return false;
    if (!choose_authority(recovery))
        return error_set(err, ERROR_OTHER_JOB,
                         "the sink no longer has the state that %s mirrors: it has been reset or "
                         "deleted. To start again, run: tailrace reset --yes",
                         recovery->request.job->state);
    struct map changes = {0};
    records_compare(&recovery->in_sink, &recovery->records, &changes);
    bool ok = !changes.count || sink_commit_now(sink, &changes, err);
    map_free(&changes, NULL);
    return ok && side_replication_receive(recovery->pipeline->replication, &recovery->records,
                                          &recovery->local, err);
}

bool recovery_mirror(struct state_recovery *recovery, struct error *err)
{
    struct state *state = recovery->pipeline->state;
    struct map changes = {0};
    records_compare(&recovery->local, &recovery->records, &changes);
    MAP_EACH(change, &changes)
        state_put(state, change->key, change->value);
    bool ok = !changes.count || state_commit(state, err);
    map_free(&changes, NULL);
    return ok;
}

void recovery_free(struct state_recovery *recovery)
{
    map_free(&recovery->records, free);
    map_free(&recovery->local, free);
    map_free(&recovery->in_sink, free);
    requests_free(&recovery->requests);
}
