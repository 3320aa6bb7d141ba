/* freezing.c: the part of an attempt's start that settles which tables are frozen. */
#include <inttypes.h>

#include "cdc/capture/census.h"
#include "cdc/engine/start.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/records.h"
#include "common/mysql/catalog.h"
#include "common/state/lookup.h"

static void log_freeze(const struct pool *pool, const struct order *order)
{
    struct strings tables = {0};
    pool_list_tables(pool, &tables);
    for (size_t i = 0; i < pool->tasks.count; i++)
        strings_include(&tables, pool->tasks.items[i]);
    char *sources = strings_join(&tables, ", ");
    log_warning("pool %" PRIu64 " %s %.300s: %s. See 'tailrace pool show'", pool->number,
                order->verb == VERB_ADD ? "now has" : "has frozen", sources,
                json_get_string(pool->cause, "message"));
    free(sources);
    strings_free(&tables);
}

/* An order that cannot be met must not keep the job from running. */
static void obey(struct start *start, struct order *order)
{
    struct freezer *freezer = &start->pipeline->freezer;
    struct error err;
    if (!order_apply(order, &start->ordering, &err))
        return log_error("a request to the pools is dropped: %s", err.message);
    const struct pool *pool = pools_find(&freezer->pools, order->pool);
    start->wants_data |= order->how && order->how != THAW_DISCARD;
    if (order->verb <= VERB_ADD)
        return log_freeze(pool, order);
    log_info("pool %" PRIu64 ": %s%s%s, as asked", pool->number, verb_names[order->verb],
             order->how ? " --" : "", order->how ? thaw_names[order->how] : "");
    if (order->verb != VERB_PAUSE && order->verb != VERB_ABANDON)
        dispatcher_nudge(freezer->dispatcher, pool, &order->tasks, order->verb == VERB_FORCE);
}

static void list_tasks(const struct job *job, struct strings *names)
{
    for (size_t i = 0; i < job->tasks.count; i++)
        strings_add(names, job->tasks.items[i].name, strlen(job->tasks.items[i].name));
}

static bool obey_all(struct start *start, struct error *err)
{
    struct requests *requests = &start->ledger.requests;
    struct ordering *ordering = &start->ordering;
    struct roster roster = {0};
    struct strings tasks = {0};
    list_tasks(start->job, &tasks);
    *ordering = (struct ordering){&start->pipeline->freezer.pools, &roster, .tasks = &tasks};
    bool ok = !requests->orders.count || roster_load(&roster, &start->ledger.records, err);
    for (size_t i = 0; ok && i < requests->orders.count; i++) {
        struct order order = order_from_text(requests->orders.items[i]);
        obey(start, &order);
        order_free(&order);
    }
    ordering->roster = &start->source->roster;
    ordering->tasks = NULL;
    roster_free(&roster);
    strings_free(&tasks);
    return ok;
}

static void list_frozen(struct freezer *freezer)
{
    MAP_EACH(entry, &freezer->pools.holds)
        map_put(&freezer->frozen, entry->key, freezer);
}

bool freezing_begin(struct start *start, struct error *err)
{
    struct freezer *freezer = &start->pipeline->freezer;
    *freezer = (struct freezer){start->job, start->session->dispatcher,
                                .luggage = start->pipeline->luggage};
    if (!freezer_open(freezer, &start->ledger.records, start->source->server.fold_names, err) ||
        !obey_all(start, err))
        return false;
    for (size_t i = 0; i < start->ordering.dropped_count; i++) {
        const struct dropped *dropped = &start->ordering.dropped[i];
        char *pattern = pattern_for(dropped->table->db, dropped->table->name);
        if (dropped->how == THAW_RESNAPSHOT)
            strings_include(&start->ledger.requests.resnapshot, pattern);
        free(pattern);
    }
    list_frozen(freezer);
    start->source->frozen = &freezer->frozen;
    return true;
}

bool freezing_has_work(const struct start *start)
{
    return start->ledger.requests.orders.count ||
           pools_count_at(&start->pipeline->freezer.pools, POOL_THAWING);
}

static bool empties(const struct batch *batch, const struct table *table)
{
    for (size_t i = 0; i < batch->count; i++)
        if (text_equal(batch->changes[i].table->id, table->id))
            return true;
    return false;
}

/* The rest of a transaction that is held in part goes the way of that part. */
static void discard(struct start *start, struct tracked *tracked)
{
    const struct bookmark *bookmark = &start->source->bookmark;
    if (bookmark_splits_transaction(bookmark) &&
        position_compare(&tracked->since, &bookmark->transaction) <= 0) {
        tracked->since = bookmark->transaction;
        tracked->since.offset++;
    }
    tracked_mark_stale(tracked, "its held changes were discarded", "as asked", start->batch);
}

/* The roster takes held changes for delivered, and so may not know that the sink has rows. */
static void drop_holds(struct start *start)
{
    struct origin origin = source_emptying(start->source, EMPTIED_TO_RECOPY);
    for (size_t i = 0; i < start->ordering.dropped_count; i++) {
        const struct dropped *dropped = &start->ordering.dropped[i];
        struct tracked *tracked = map_get(&start->source->roster.tables, dropped->table->id);
        books_write_off_held(&start->pipeline->quality.books, dropped->table, true);
        if (dropped->how == THAW_RESNAPSHOT && !start->capture->only_mends &&
            !empties(start->batch, dropped->table))
            tracked_add_truncate(
                &(struct tracked){.db = dropped->table->db, .name = dropped->table->name}, &origin,
                start->batch);
        else if (dropped->how == THAW_DISCARD && tracked && dropped->had_changes)
            discard(start, tracked);
    }
}

/* Every record has just been removed, and every count starts again. */
static void carry_over(struct pools *pools)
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
        if (postponement_protects(start, listed->table))
            return true;
    }
    return false;
}

static bool take_census(struct start *start, struct error *err)
{
    struct pipeline *pipeline = start->pipeline;
    struct census census = {start->capture,
                            &pipeline->quality.sentry,
                            &start->listing,
                            .begins_copy =
                                start->job->mode != MODE_TAIL && (!start->saved || start->afresh),
                            .excusing = start->resumes_load ? &pipeline->freezer.pools : NULL,
                            .has_baseline = pipeline->status.finished_once};
    bool ok = census_take(&census, err);
    struct order order = {.cause = census.reports.of[GUARD_FREEZE], .time_ms = clock_wall_ms()};
    if (census.reports.of[GUARD_ALERT])
        pipeline_alert(pipeline, census.reports.of[GUARD_ALERT]);
    if (ok && must_postpone(start, order.cause)) {
        start->session->postpones_load = true;
        return quality_stop_to_freeze(&pipeline->quality, order.cause, err);
    }
    if (ok && order.cause)
        obey(start, &order);
    order_free(&order);
    return ok;
}

/* Commands that have no job file check names against it. */
static void record_tasks(struct start *start)
{
    struct strings names = {0};
    list_tasks(start->job, &names);
    cJSON *json = names.count ? cJSON_CreateObject() : NULL,
          *saved = start->afresh ? NULL : records_parse(&start->ledger.records, RECORD_TASKS);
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
    return start->ledger.requests.move ? "the job's position has been moved" : NULL;
}

/* An accident after a thaw was asked for is no part of what that lets through. */
static void review_holds(struct start *start)
{
    struct pools *pools = &start->pipeline->freezer.pools;
    const char *why = find_inexactness(start);
    MAP_EACH(entry, &pools->holds) {
        struct hold *hold = entry->value;
        sentry_watch(&start->pipeline->quality.sentry, hold->table->db, hold->table->name)
            ->excused_ms = hold->thaw ? (int64_t)hold->asked_ms : INT64_MAX;
        hold_note_inexact(hold, why);
        if (why)
            pools_touch_hold(pools, hold);
    }
}

bool freezing_finish(struct start *start, struct error *err)
{
    struct freezer *freezer = &start->pipeline->freezer;
    if (start->afresh)
        carry_over(&freezer->pools);
    else
        drop_holds(start);
    if (!take_census(start, err))
        return false;
    list_frozen(freezer);
    review_holds(start);
    record_tasks(start);
    freezer->awaits_replay = start->capture->replays;
    start->capture->thaws = pools_have_thawing_hold(&freezer->pools);
    return true;
}
