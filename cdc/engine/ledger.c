#include "cdc/engine/ledger.h"

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/model/records.h"
#include "common/state/lookup.h"

#include <stdlib.h>

/* Either the requests among them, or the rest. */
static void copy_records(struct map *to, const struct map *from, bool requests)
{
    MAP_EACH(record, from)
        if ((text_after(record->key, RECORD_REQUEST) != NULL) == requests)
            free(map_put(to, record->key, string_copy(record->value)));
}

/* A request to reset leaves nothing else, and is settled by the first commit after it. */
static void take_from(struct ledger *ledger, const struct map *authority)
{
    map_free(&ledger->records, free);
    copy_records(&ledger->records, &ledger->local, true);
    copy_records(&ledger->records, authority, false);
    requests_read(&ledger->requests, &ledger->records);
    if (!ledger->requests.reset)
        return;
    map_free(&ledger->records, free);
    copy_records(&ledger->records, &ledger->local, true);
}

bool ledger_open(struct ledger *ledger, bool creates, struct error *err)
{
    struct pipeline *pipeline = ledger->pipeline;
    const char *directory = ledger->request.job->state;
    if (!pipeline->state && !creates && !state_exists(directory))
        return true;
    pipeline->state = pipeline->state ? pipeline->state : state_own(directory, err);
    pipeline->gauges.has_directory = pipeline->state != NULL;
    if (!pipeline->state || !state_load(pipeline->state, &ledger->local, err)) {
        state_close(pipeline->state);
        pipeline->state = NULL;
        pipeline->gauges.has_directory = false;
        return false;
    }
    take_from(ledger, &ledger->local);
    if (ledger->requests.reset)
        pipeline_close_sink(pipeline);
    return records_check(&ledger->records, err);
}

bool ledger_open_sink(struct ledger *ledger, struct error *err)
{
    static const struct map none = {0};
    const struct map *records = records_are_of_queries(&ledger->records) ? &none : &ledger->records;
    cJSON *mark = records_parse(records, RECORD_SINK);
    ledger->request.mark = mark;
    ledger->request.records = records;
    ledger->pipeline->sink = sink_open(&ledger->request, err);
    ledger->request.mark = NULL;
    cJSON_Delete(mark);
    return ledger->pipeline->sink != NULL;
}

/* Returns false if the sink lacks the state that the directory mirrors. */
static bool choose_authority(struct ledger *ledger)
{
    cJSON *local = records_parse(&ledger->local, RECORD_SINK),
          *held = records_parse(&ledger->held, RECORD_SINK);
    bool is_mirror = json_get_bool(local, MARK_HOLDS_STATE),
         is_lost = is_mirror && !held && !ledger->follows_reset;
    bool is_ahead =
        !is_mirror && json_get_u64(local, MARK_SEQUENCE) > json_get_u64(held, MARK_SEQUENCE);
    cJSON_Delete(local);
    cJSON_Delete(held);
    take_from(ledger, is_ahead || is_lost ? &ledger->local : &ledger->held);
    return !is_lost || ledger->requests.reset;
}

bool ledger_consult_sink(struct ledger *ledger, struct error *err)
{
    if (!ledger_open_sink(ledger, err))
        return false;
    struct sink *sink = ledger->pipeline->sink;
    int64_t left_ms;
    if (!sink->ops->recall(sink, &ledger->held, err) ||
        !luggage_left_ms(ledger->pipeline->luggage, &ledger->held, &left_ms, err) ||
        !requests_drop_older(left_ms, &ledger->local, ledger->pipeline->state, err))
        return false;
    /* A reset leaves the owner's record, and a topic that was deleted has none. */
    ledger->follows_reset = ledger->is_workers && ledger->request.tenure->top_rank;
    choose_authority(ledger); /* only after the claim is a missing record missing for certain */
    return ledger->requests.reset || records_check(&ledger->held, err);
}

bool ledger_claim_sink(struct ledger *ledger, struct error *err)
{
    struct sink *sink = ledger->pipeline->sink;
    if (!sink->ops->claim(sink, &ledger->held, err))
        return false;
    if (!choose_authority(ledger))
        return error_set(err, ERROR_OTHER_JOB,
                         "the sink no longer has the state that %s mirrors: it has been reset or "
                         "deleted. To start again, run: tailrace reset --yes",
                         ledger->request.job->state);
    struct map changes = {0};
    records_compare(&ledger->held, &ledger->records, &changes);
    bool ok = !changes.count || sink_commit_now(sink, &changes, err);
    map_free(&changes, NULL);
    return ok && luggage_receive(ledger->pipeline->luggage, &ledger->records, &ledger->local, err);
}

bool ledger_mirror(struct ledger *ledger, struct error *err)
{
    struct state *state = ledger->pipeline->state;
    struct map changes = {0};
    records_compare(&ledger->local, &ledger->records, &changes);
    MAP_EACH(change, &changes)
        state_put(state, change->key, change->value);
    bool ok = !changes.count || state_commit(state, err);
    map_free(&changes, NULL);
    return ok;
}

void ledger_free(struct ledger *ledger)
{
    map_free(&ledger->records, free);
    map_free(&ledger->local, free);
    map_free(&ledger->held, free);
    requests_free(&ledger->requests);
}
