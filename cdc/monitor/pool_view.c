#include "cdc/monitor/pool_view.h"

#include "common/model/records.h"
#include "common/state/lookup.h"

static void apply_queued(struct pool_view *view, bool foresees)
{
    struct requests requests = {0};
    requests_read(&requests, &view->asking.records);
    view->queued = requests.orders.count;
    for (size_t i = 0; foresees && i < requests.orders.count; i++) {
        struct order order = order_from_text(requests.orders.items[i]);
        order_apply(&order, &view->ordering, &(struct error){0});
        order_free(&order);
    }
    requests_free(&requests);
}

/* A running job may have swept changes away since the records were read. It checks for itself. */
static void trust_running_job(struct pool_view *view)
{
    MAP_EACH(entry, &view->pools.holds) {
        struct hold *hold = entry->value;
        hold->is_lost &= !hold->thaw || !state_is_in_use(view->asking.state);
    }
}

static bool load(struct pool_view *view, const struct job *job, struct error *err)
{
    view->ordering = (struct ordering){&view->pools, &view->roster, .tasks = &view->tasks};
    return asking_open(&view->asking, job->state, err) &&
           pools_load(&view->pools, &view->asking.records, err) &&
           roster_load(&view->roster, &view->asking.records, err);
}

static void add_tasks(struct pool_view *view)
{
    cJSON *tasks = records_parse(&view->asking.records, RECORD_TASKS);
    json_get_strings(tasks, "names", &view->tasks);
    cJSON_Delete(tasks);
    for (size_t i = 0; i < view->pools.count; i++) {
        struct pool *pool = view->pools.items[i];
        if (pool->stage == POOL_DELIVERED &&
            agenda_has_released(&view->agenda, pool_key(pool).text))
            pool->stage = POOL_CLOSED;
    }
}

bool pool_view_open(struct pool_view *view, const struct job *job, bool foresees, struct error *err)
{
    if (!load(view, job, err) || !vault_open(&view->vault, job, NULL, &view->pools, err) ||
        !agenda_open(&view->agenda, job->state, NULL, err))
        return false;
    trust_running_job(view);
    add_tasks(view);
    apply_queued(view, foresees);
    return true;
}

bool pool_view_glance(struct pool_view *view, const struct job *job, struct error *gap,
                      struct error *err)
{
    view->asking.skips_definitions = true;
    if (!load(view, job, err))
        return false;
    agenda_open(&view->agenda, job->state, NULL, gap);
    add_tasks(view);
    apply_queued(view, false);
    return true;
}

void pool_view_close(struct pool_view *view)
{
    ordering_free(&view->ordering);
    strings_free(&view->tasks);
    roster_free(&view->roster);
    agenda_close(&view->agenda);
    vault_close(&view->vault);
    pools_free(&view->pools);
    asking_close(&view->asking);
}
