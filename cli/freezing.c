/* freezing.c: the part of an attempt's start that settles which tables are frozen. */
#include <inttypes.h>

#include "cdc/base/clock.h"
#include "cdc/base/log.h"
#include "cdc/base/text.h"
#include "cdc/model/records.h"
#include "cli/census.h"
#include "cli/start.h"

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
    *freezer = (struct freezer){.job = start->job, .dispatcher = start->session->dispatcher};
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

/* The roster takes held changes for delivered, and so may not know that the sink has rows. */
static void drop_holds(struct start *start)
{
    struct origin origin = source_emptying(start->source, EMPTIED_TO_RECOPY);
    for (size_t i = 0; i < start->ordering.dropped_count; i++) {
        const struct dropped *dropped = &start->ordering.dropped[i];
        struct tracked *tracked = map_get(&start->source->roster.tables, dropped->table->id);
        books_write_off_held(&start->pipeline->quality.books, dropped->table, true);
        if (dropped->how == THAW_RESNAPSHOT && !empties(start->batch, dropped->table))
            tracked_add_truncate(
                &(struct tracked){.db = dropped->table->db, .name = dropped->table->name}, &origin,
                start->batch);
        else if (dropped->how == THAW_DISCARD && tracked && dropped->had_changes)
            tracked_mark_stale(tracked, "its held changes were discarded", "as asked",
                               start->batch);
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
        hold_empty(hold);
        hold->thaw = thaw;
        pools_touch_hold(pools, hold);
    }
}

static bool take_census(struct start *start, struct error *err)
{
    struct pipeline *pipeline = start->pipeline;
    struct census census = {start->capture, &pipeline->quality.sentry, &start->listing,
                            .begins_copy =
                                start->job->mode != MODE_TAIL && (!start->saved || start->afresh),
                            .has_baseline = pipeline->status.finished_once};
    bool ok = census_take(&census, err);
    struct order order = {.cause = census.reports.of[GUARD_FREEZE], .time_ms = clock_wall_ms()};
    if (order.cause)
        obey(start, &order);
    order_free(&order);
    if (census.reports.of[GUARD_ALERT])
        pipeline_alert(pipeline, census.reports.of[GUARD_ALERT]);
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
    record_tasks(start);
    freezer->awaits_replay = start->capture->replays;
    start->capture->thaws = pools_have_thawing_hold(&freezer->pools);
    return true;
}
