/* freezing.c: the steps of an attempt's start that settle which tables are frozen.
 *
 * The set of frozen tables is fixed for an attempt. A freeze or a thaw, whether a user or a guard
 * asks for it, is therefore a request that ends the attempt, and is applied here by the next. */
#include <inttypes.h>

#include "cdc/capture/baseline_count.h"
#include "cdc/engine/start.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/records.h"
#include "common/mysql/catalog.h"
#include "common/state/lookup.h"

static void log_freeze(const struct pool *pool, const struct freeze_request *request)
{
    struct strings tables = {0};
    pool_list_tables(pool, &tables);
    for (size_t i = 0; i < pool->tasks.count; i++)
        strings_include(&tables, pool->tasks.items[i]);
    char *sources = strings_join(&tables, ", ");
    log_warning("pool %" PRIu64 " %s %.300s: %s. See 'tailrace pool show'", pool->number,
                request->verb == VERB_ADD ? "now has" : "has frozen", sources,
                json_get_string(pool->cause, "message"));
    free(sources);
    strings_free(&tables);
}

/* A freeze request that cannot be met is dropped, so that it does not keep the job from running. */
static void apply_freeze_request(struct start *start, struct freeze_request *request)
{
    struct freezer *freezer = &start->attempt->freezer;
    struct error err;
    if (!freeze_request_apply(request, &start->context, &err))
        return log_error("a request to the pools is dropped: %s", err.message);
    const struct pool *pool = pools_find(&freezer->pools, request->pool);
    start->thaw_wants_rows |= request->how && request->how != THAW_DISCARD;
    if (request->verb <= VERB_ADD)
        return log_freeze(pool, request);
    log_info("pool %" PRIu64 ": %s%s%s, as asked", pool->number, verb_names[request->verb],
             request->how ? " --" : "", request->how ? thaw_names[request->how] : "");
    if (request->verb != VERB_PAUSE && request->verb != VERB_ABANDON)
        dispatcher_retry_or_force(freezer->dispatcher, pool, &request->tasks,
                                  request->verb == VERB_FORCE);
}

static void list_tasks(const struct job *job, struct strings *names)
{
    for (size_t i = 0; i < job->tasks.count; i++)
        strings_add(names, job->tasks.items[i].name, strlen(job->tasks.items[i].name));
}

static bool apply_freeze_requests(struct start *start, struct error *err)
{
    struct requests *requests = &start->recovery.requests;
    struct freeze_context *context = &start->context;
    struct table_registry registry = {0};
    struct strings tasks = {0};
    list_tasks(start->job, &tasks);
    *context = (struct freeze_context){&start->attempt->freezer.pools, &registry, .tasks = &tasks};
    bool ok =
        !requests->freeze_requests.count || registry_load(&registry, &start->recovery.records, err);
    for (size_t i = 0; ok && i < requests->freeze_requests.count; i++) {
        struct freeze_request request =
            freeze_request_from_text(requests->freeze_requests.items[i]);
        apply_freeze_request(start, &request);
        freeze_request_free(&request);
    }
    context->registry = &start->source->registry;
    context->tasks = NULL;
    registry_free(&registry);
    strings_free(&tasks);
    return ok;
}

bool freezing_begin(struct start *start, struct error *err)
{
    struct freezer *freezer = &start->attempt->freezer;
    if (!freezer_open(freezer, &start->recovery.records, start->source->server.fold_names, err) ||
        !apply_freeze_requests(start, err))
        return false;
    for (size_t i = 0; i < start->context.dropped_count; i++) {
        const struct dropped *dropped = &start->context.dropped[i];
        char *pattern = pattern_for(dropped->table->db, dropped->table->name);
        if (dropped->how == THAW_RESNAPSHOT)
            strings_include(&start->recovery.requests.resnapshot, pattern);
        free(pattern);
    }
    freezer_fix_frozen_tables(freezer);
    start->source->frozen = &freezer->frozen;
    return true;
}

static bool batch_truncates(const struct batch *batch, const struct table *table)
{
    for (size_t i = 0; i < batch->count; i++)
        if (text_equal(batch->changes[i].table->id, table->id))
            return true;
    return false;
}

/* Marks a table stale whose held changes are discarded. If the job stopped within a source
 * transaction, the table's remaining changes in that transaction are discarded too. */
static void discard(struct start *start, struct table_state *table_state)
{
    const struct resume_offset *resume_offset = &start->source->resume_offset;
    if (resume_offset_splits_transaction(resume_offset) &&
        position_compare(&table_state->since, &resume_offset->transaction) <= 0) {
        table_state->since = resume_offset->transaction;
        table_state->since.offset++;
    }
    table_state_mark_stale(table_state, STALE_ROWS | STALE_BY_CHOICE,
                           "its held changes were discarded", "as asked", start->batch);
}

/* Writes off the holds that a thaw has dropped. The table registry counts held changes as
 * delivered, and after a held `t` may not know that the sink has rows. So a table that is to be
 * copied again always gets a `t` here. */
static void drop_holds(struct start *start)
{
    struct origin origin = source_emptying(start->source, EMPTIED_TO_RECOPY);
    for (size_t i = 0; i < start->context.dropped_count; i++) {
        const struct dropped *dropped = &start->context.dropped[i];
        struct table_state *table_state =
            map_get(&start->source->registry.tables, dropped->table->id);
        accounting_write_off_held(&start->attempt->quality.accounting, dropped->table, true);
        if (dropped->how == THAW_RESNAPSHOT && start->plan.kind != START_REQUESTS_ONLY &&
            !batch_truncates(start->batch, dropped->table))
            table_state_add_truncate(
                &(struct table_state){.db = dropped->table->db, .name = dropped->table->name},
                &origin, start->batch);
        else if (dropped->how == THAW_DISCARD && table_state && dropped->had_changes)
            discard(start, table_state);
    }
}

/* Starting afresh removes every state record, but the pools outlast it. They are saved again, with
 * their holds emptied. */
static void keep_pools(struct pools *pools)
{
    for (size_t i = 0; i < pools->count; i++)
        pools_touch(pools, pools->items[i]);
    MAP_EACH(entry, &pools->holds) {
        struct hold *hold = entry->value;
        enum thaw thaw = hold->thaw;
        uint64_t asked_ms = hold->asked_ms;
        hold_empty(hold);
        hold->thaw = thaw;
        hold->asked_ms = asked_ms;
        pools_touch_hold(pools, hold);
    }
}

static bool must_postpone(const struct start *start, const cJSON *cause)
{
    const cJSON *names = json_get(cause, "names"), *name;
    cJSON_ArrayForEach(name, names) {
        const struct listed *listed = find_by_name(&start->listing, json_get_string(name, "db"),
                                                   json_get_string(name, "name"));
        if (load_would_empty(start->job, &start->recovery.records, listed->table))
            return true;
    }
    return false;
}

static bool take_baseline_count(struct start *start, struct error *err)
{
    struct pipeline *pipeline = start->pipeline;
    struct baseline_count baseline = {
        start->capture,
        &start->attempt->quality.evaluator,
        &start->listing,
        .begins_copy = start->plan.begins_load,
        .exempt_pools =
            start->plan.postponement == POSTPONEMENT_LIFTED ? &start->attempt->freezer.pools : NULL,
        .has_baseline = pipeline->status.finished_once};
    bool ok = baseline_count_take(&baseline, err);
    struct freeze_request request = {.cause = baseline.reports.of[GUARD_FREEZE],
                                     .time_ms = clock_wall_ms()};
    if (baseline.reports.of[GUARD_ALERT])
        pipeline_alert(pipeline, baseline.reports.of[GUARD_ALERT]);
    if (ok && must_postpone(start, request.cause)) {
        start->session->load_was_refused = true;
        return quality_stop_to_freeze(&start->attempt->quality, request.cause, err);
    }
    if (ok && request.cause)
        apply_freeze_request(start, &request);
    freeze_request_free(&request);
    return ok;
}

/* Saves the names of the job's tasks, for the commands that are run without a job file. */
static void record_tasks(struct start *start)
{
    struct strings names = {0};
    list_tasks(start->job, &names);
    cJSON *json = names.count ? cJSON_CreateObject() : NULL,
          *saved =
              start_is_afresh(start) ? NULL : records_parse(&start->recovery.records, RECORD_TASKS);
    if (json)
        json_put_strings(json, "names", &names);
    if ((json || saved) && !cJSON_Compare(json, saved, true))
        batch_put_record(start->batch, RECORD_TASKS, "", json);
    else
        cJSON_Delete(json);
    cJSON_Delete(saved);
    strings_free(&names);
}

static const char *find_inexactness(const struct start *start)
{
    if (start->job->mode == MODE_SNAPSHOT)
        return "a snapshot job does not follow the binlog, where a repair would be";
    return start->recovery.requests.move ? "the job's position has been moved" : NULL;
}

/* Tells the guards which changes to excuse: all those of a frozen table, but for a thawing one only
 * those from before the thaw was asked for. Also notes why a hold can no longer be netted. */
static void review_holds(struct start *start)
{
    struct pools *pools = &start->attempt->freezer.pools;
    const char *why = find_inexactness(start);
    MAP_EACH(entry, &pools->holds) {
        struct hold *hold = entry->value;
        guard_evaluator_watch(&start->attempt->quality.evaluator, hold->table->db,
                              hold->table->name)
            ->exempt_until_ms = hold->thaw ? (int64_t)hold->asked_ms : INT64_MAX;
        hold_note_inexact(hold, why);
        if (why)
            pools_touch_hold(pools, hold);
    }
}

bool freezing_finish(struct start *start, struct error *err)
{
    struct freezer *freezer = &start->attempt->freezer;
    if (start_is_afresh(start))
        keep_pools(&freezer->pools);
    else
        drop_holds(start);
    if (!take_baseline_count(start, err))
        return false;
    freezer_fix_frozen_tables(freezer);
    review_holds(start);
    record_tasks(start);
    freezer->awaits_replay = start->capture->replays;
    start->capture->thaws = pools_have_thawing_hold(&freezer->pools);
    return true;
}
