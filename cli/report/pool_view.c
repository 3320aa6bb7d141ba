#include "cli/report/pool_view.h"

#include "cdc/model/records.h"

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

bool pool_view_open(struct pool_view *view, const struct job *job, bool foresees, struct error *err)
{
    view->ordering = (struct ordering){&view->pools, &view->roster, .tasks = &view->tasks};
    if (!asking_open(&view->asking, job->state, err) ||
        !pools_load(&view->pools, &view->asking.records, err) ||
        !vault_open(&view->vault, job->state, &job->transforms, &view->pools, err) ||
        !agenda_open(&view->agenda, job->state, err) ||
        !roster_load(&view->roster, &view->asking.records, err))
        return false;
    trust_running_job(view);
    cJSON *tasks = records_parse(&view->asking.records, RECORD_TASKS);
    json_get_strings(tasks, "names", &view->tasks);
    cJSON_Delete(tasks);
    for (size_t i = 0; i < view->pools.count; i++) {
        struct pool *pool = view->pools.items[i];
        if (pool->stage == POOL_DELIVERED &&
            agenda_has_released(&view->agenda, pool_key(pool).text))
            pool->stage = POOL_CLOSED;
    }
    apply_queued(view, foresees);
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
