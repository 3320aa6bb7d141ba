#include "cdc/freeze/submit.h"

#include <inttypes.h>

#include "common/base/log.h"

bool pool_can_thaw(const struct pools *pools, const struct pool *pool, enum thaw how)
{
    MAP_EACH(entry, &pool->tables) {
        const struct hold *hold = map_get(&pools->holds, entry->key);
        if (hold && !hold_check(hold, how, &(struct error){0}))
            return false;
    }
    return true;
}

static bool check_tasks(const struct pool_view *view, const struct freeze_request *request,
                        struct error *err)
{
    const char *key = NULL;
    struct pool_key own = pool_key(pools_find(&view->pools, request->pool));
    size_t failed = 0;
    MAP_EACH(entry, &view->task_store.task_states) {
        const struct task_state *task_state = entry->value;
        failed += task_state->failure && strings_have(&task_state->pools, own.text);
    }
    for (size_t i = 0; i < request->tasks.count && !key; i++) {
        const struct task_state *task_state =
            map_get(&view->task_store.task_states, request->tasks.items[i]);
        key = task_state && strings_have(&task_state->pools, own.text) ? NULL
                                                                       : request->tasks.items[i];
    }
    if (key)
        return error_set(err, ERROR_SETUP,
                         "the task %s is not waiting in pool %" PRIu64
                         "; 'tailrace pool show' has those that are",
                         key, request->pool);
    return request->tasks.count || failed ||
           error_set(err, ERROR_SETUP, "no task in pool %" PRIu64 " has failed%s", request->pool,
                     request->verb == VERB_FORCE ? ". Name those to take for done with --tasks"
                                                 : "");
}

static void warn_of_tables(const struct pool_view *view, const struct freeze_request *request)
{
    const struct pool *pool = pools_find(&view->pools, request->pool);
    MAP_EACH(entry, &pool->tables) {
        const struct table *table = entry->value;
        const struct pool *other = pools_other_frozen_with(&view->pools, pool, entry->key);
        const struct table_state *table_state = map_get(&view->registry.tables, entry->key);
        if (table_state && table_state->stale && table_state->repair.wait > WAIT_THAW &&
            request->how != THAW_RESNAPSHOT)
            log_warning("%s.%s is stale, because %s, and its tasks will see it so", table->db,
                        table->name, table_state->stale);
        if (other)
            log_warning("%s.%s stays frozen until pool %" PRIu64 " is thawed too, whose choice "
                        "then counts",
                        table->db, table->name, other->number);
    }
}

/* Tries the request on the view, and adds its text to the list. */
static bool try_request(struct freeze_request *request, struct pool_view *view,
                        struct strings *texts, struct error *err)
{
    if (!freeze_request_apply(request, &view->context, err) ||
        (request->verb >= VERB_RETRY && !check_tasks(view, request, err)))
        return false;
    *APPEND(texts->items, texts->count) = freeze_request_to_text(request);
    return true;
}

static bool queue_texts(struct pool_view *view, enum thaw how, const struct strings *texts,
                        struct error *err)
{
    return state_view_queue(&view->state_view,
                            how == THAW_RESNAPSHOT ? REQUEST_RECOPY : REQUEST_FREEZE, texts, err);
}

bool freeze_request_submit(struct freeze_request *request, struct pool_view *view,
                           struct error *err)
{
    struct strings texts = {0};
    request->pool = view->number;
    bool ok = try_request(request, view, &texts, err);
    if (ok && (request->verb == VERB_THAW || request->verb == VERB_ABANDON))
        warn_of_tables(view, request);
    ok = ok && queue_texts(view, request->how, &texts, err);
    strings_free(&texts);
    return ok;
}

bool freeze_request_submit_all(const struct freeze_request *request, struct pool_view *view,
                               cJSON *numbers, struct error *err)
{
    struct strings texts = {0};
    struct freeze_request each = *request;
    bool ok = pools_count_at(&view->pools, POOL_FROZEN) ||
              error_set(err, ERROR_SETUP, "no pool is frozen; 'tailrace pool list' shows them");
    for (size_t i = 0; ok && i < view->pools.count; i++) {
        if (view->pools.items[i]->stage != POOL_FROZEN)
            continue;
        each.pool = view->pools.items[i]->number;
        ok = try_request(&each, view, &texts, err) ||
             error_wrap(err, "nothing is thawed, because of pool %" PRIu64, each.pool);
        cJSON_AddItemToArray(numbers, cJSON_CreateNumber((double)each.pool));
    }
    const cJSON *number;
    cJSON_ArrayForEach(number, numbers) {
        each.pool = (uint64_t)number->valuedouble;
        if (ok)
            warn_of_tables(view, &each);
    }
    ok = ok && queue_texts(view, request->how, &texts, err);
    strings_free(&texts);
    return ok;
}
