/* apply.c: applies the requests of users and the trips of guards to a job's own pools. */
#include <inttypes.h>

#include "cdc/freeze/freezer.h"
#include "common/base/clock.h"
#include "common/base/log.h"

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
static void apply(struct freezer *freezer, struct freeze_request *request,
                  struct freeze_context *context)
{
    struct error err;
    if (!freeze_request_apply(request, context, &err))
        return log_error("a request to the pools is dropped: %s", err.message);
    const struct pool *pool = pools_find(&freezer->pools, request->pool);
    if (request->verb <= VERB_ADD)
        return log_freeze(pool, request);
    log_info("pool %" PRIu64 ": %s%s%s, as asked", pool->number, verb_names[request->verb],
             request->how ? " --" : "", request->how ? thaw_names[request->how] : "");
    if (request->verb != VERB_PAUSE && request->verb != VERB_ABANDON)
        dispatcher_retry_or_force(freezer->dispatcher, pool, &request->tasks,
                                  request->verb == VERB_FORCE);
}

bool freezer_apply_requests(struct freezer *freezer, const struct strings *texts,
                            const struct map *records, struct freeze_context *context,
                            struct error *err)
{
    struct table_registry registry = {0};
    struct strings tasks = {0};
    tasks_list_names(&freezer->job->tasks, &tasks);
    *context = (struct freeze_context){&freezer->pools, &registry, .tasks = &tasks};
    bool ok = !texts->count || registry_load(&registry, records, err);
    for (size_t i = 0; ok && i < texts->count; i++) {
        struct freeze_request request = freeze_request_from_text(texts->items[i]);
        apply(freezer, &request, context);
        freeze_request_free(&request);
    }
    context->registry = NULL;
    context->tasks = NULL;
    registry_free(&registry);
    strings_free(&tasks);
    return ok;
}

void freezer_apply_trip(struct freezer *freezer, cJSON *cause)
{
    static const struct table_registry none; /* the cause names its tables */
    apply(freezer, &(struct freeze_request){.cause = cause, .time_ms = clock_wall_ms()},
          &(struct freeze_context){.pools = &freezer->pools, .registry = &none});
}

void freezer_exempt_from_guards(const struct freezer *freezer, struct guard_evaluator *evaluator)
{
    MAP_EACH(entry, &freezer->pools.holds) {
        const struct hold *hold = entry->value;
        guard_evaluator_watch(evaluator, hold->table->db, hold->table->name)->exempt_until_ms =
            hold->thaw ? (int64_t)hold->asked_ms : INT64_MAX;
    }
}
