#include "cdc/freeze/pool_view.h"

#include "common/model/records.h"
#include "common/state/lookup.h"

static void apply_queued(struct pool_view *view, bool applies_queued)
{
    struct requests requests = {0};
    requests_read(&requests, &view->state_view.records);
    view->queued = requests.freeze_requests.count;
    for (size_t i = 0; applies_queued && i < requests.freeze_requests.count; i++) {
        struct freeze_request request = freeze_request_from_text(requests.freeze_requests.items[i]);
        freeze_request_apply(&request, &view->context, &(struct error){0});
        freeze_request_free(&request);
    }
    requests_free(&requests);
}

/* A running job may have purged released changes since the records were read, which would look like
 * a loss. The job checks for losses itself. */
static void trust_running_job(struct pool_view *view)
{
    MAP_EACH(entry, &view->pools.holds) {
        struct hold *hold = entry->value;
        hold->is_lost &= !hold->thaw || !state_is_in_use(view->state_view.state);
    }
}

static bool load(struct pool_view *view, const struct job *job, struct error *err)
{
    view->context = (struct freeze_context){&view->pools, &view->registry, .tasks = &view->tasks};
    return state_view_open(&view->state_view, job->state, err) &&
           pools_load(&view->pools, &view->state_view.records, err) &&
           registry_load(&view->registry, &view->state_view.records, err);
}

static void add_tasks(struct pool_view *view)
{
    cJSON *tasks = records_parse(&view->state_view.records, RECORD_TASKS);
    json_get_strings(tasks, "names", &view->tasks);
    cJSON_Delete(tasks);
    for (size_t i = 0; i < view->pools.count; i++) {
        struct pool *pool = view->pools.items[i];
        if (pool->stage == POOL_DELIVERED &&
            task_store_has_released(&view->task_store, pool_key(pool).text))
            pool->stage = POOL_CLOSED;
    }
}

bool pool_view_open(struct pool_view *view, const struct job *job, bool applies_queued,
                    struct error *err)
{
    if (!load(view, job, err) ||
        !hold_store_open(&view->hold_store, job, NULL, &view->pools, err) ||
        !task_store_open(&view->task_store, job->state, NULL, err))
        return false;
    trust_running_job(view);
    add_tasks(view);
    apply_queued(view, applies_queued);
    return true;
}

bool pool_view_open_quickly(struct pool_view *view, const struct job *job, struct error *gap,
                            struct error *err)
{
    view->state_view.skips_definitions = true;
    if (!load(view, job, err))
        return false;
    task_store_open(&view->task_store, job->state, NULL, gap);
    add_tasks(view);
    apply_queued(view, false);
    return true;
}

void pool_view_close(struct pool_view *view)
{
    freeze_context_free(&view->context);
    strings_free(&view->tasks);
    registry_free(&view->registry);
    task_store_close(&view->task_store);
    hold_store_close(&view->hold_store);
    pools_free(&view->pools);
    state_view_close(&view->state_view);
}
