#include "cli/report/pool_view.h"

#include "cdc/job/scalars.h"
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

static bool load_holds(struct pool_view *view, struct error *err)
{
    const struct job *job = &view->invocation->job;
    return asking_open(&view->asking, job->state, err) &&
           pools_load(&view->pools, &view->asking.records, err) &&
           vault_open(&view->vault, job->state, &job->transforms, &view->pools, err);
}

/* A running job may have swept changes away since the records were read. It checks for itself. */
static void trust_running_job(struct pool_view *view)
{
    MAP_EACH(entry, &view->pools.holds) {
        struct hold *hold = entry->value;
        hold->is_lost &= !hold->thaw || !state_is_in_use(view->asking.state);
    }
}

bool pool_view_open(struct pool_view *view, const struct invocation *invocation, bool foresees,
                    struct error *err)
{
    const char *number = map_get(&invocation->options, "--pool");
    int64_t parsed = 0;
    view->invocation = invocation;
    view->ordering = (struct ordering){&view->pools, &view->roster, .tasks = &view->tasks};
    if (number && !scalar_number(number, 1, INT64_MAX, &parsed, err))
        return error_wrap(err, "--pool");
    view->number = (uint64_t)parsed;
    if (!load_holds(view, err) || !agenda_open(&view->agenda, invocation->job.state, err) ||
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

int pool_view_close(struct pool_view *view, bool ok, const struct error *err)
{
    ordering_free(&view->ordering);
    strings_free(&view->tasks);
    roster_free(&view->roster);
    agenda_close(&view->agenda);
    vault_close(&view->vault);
    pools_free(&view->pools);
    asking_close(&view->asking);
    fflush(stdout);
    return ok ? EXIT_OK : exit_with(err);
}

bool option_list(const struct invocation *invocation, const char *option, struct strings *list,
                 struct error *err)
{
    char *text = string_copy(map_get(&invocation->options, option));
    if (!text)
        return true;
    split_list(text, list);
    free(text);
    return list->count || error_set(err, ERROR_SETUP, "%s: the list is empty. Give one", option);
}
