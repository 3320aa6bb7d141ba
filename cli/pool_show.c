/* pool_show.c: tailrace pool list and pool show. */
#include <inttypes.h>

#include "cdc/monitor/pool_graph.h"
#include "cli/pool_command.h"
#include "cli/report/pool_text.h"
#include "cli/report/print.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/state/status.h"

static void print_brief(const struct pool_view *view, const struct pool *pool)
{
    struct graph graph = graph_of(view, pool);
    size_t failed = 0;
    for (size_t i = 0; i < graph.count; i++)
        failed += text_equal(graph.nodes[i].state, "failed");
    print_line("%" PRIu64 "  %-9s  %s  %zu table%s, %zu task%s%s%s  %s", pool->number,
               pool_state(pool), clock_text(pool->since_ms).text, pool->tables.count,
               pool->tables.count == 1 ? "" : "s", graph.count, graph.count == 1 ? "" : "s",
               failed ? ", some failed" : "", pool->is_paused ? ", paused" : "",
               json_get_string(pool->cause, "message"));
    graph_free(&graph);
}

static void note_rest(const struct pool_view *view)
{
    struct status status = records_status(&view->state_view.records);
    if (status.last_error.message[0] && view->pools.holds.count)
        log_warning("more may be yet to be held: %s", status.last_error.message);
    if (view->queued)
        log_info("the job has yet to apply %zu request%s", view->queued,
                 view->queued == 1 ? "" : "s");
    else if (!view->pools.count)
        log_info("the job has no pools");
}

int command_pool_list(struct invocation *invocation)
{
    struct error err;
    struct pool_view view = {0};
    bool ok = pool_command_begin(&view, invocation, false, &err);
    for (size_t i = 0; ok && i < view.pools.count; i++)
        if (invocation->json)
            print_json(pool_to_json(&view, view.pools.items[i]));
        else
            print_brief(&view, view.pools.items[i]);
    if (ok)
        note_rest(&view);
    return pool_command_end(&view, ok, &err);
}

/* Without --pool, every open pool is shown, or else the latest. */
static bool is_shown(const struct pool_view *view, size_t i)
{
    const struct pools *pools = &view->pools;
    if (view->number)
        return pools->items[i]->number == view->number;
    return pools_count_at(pools, POOL_CLOSED) < pools->count ? pools->items[i]->stage != POOL_CLOSED
                                                             : i + 1 == pools->count;
}

int command_pool_show(struct invocation *invocation)
{
    struct error err;
    struct pool_view view = {0};
    bool ok = pool_command_begin(&view, invocation, false, &err) &&
              (!view.number || pools_choose(&view.pools, view.number, VERB_THAW, &err));
    for (size_t i = 0, shown = 0; ok && i < view.pools.count; i++) {
        if (!is_shown(&view, i))
            continue;
        if (shown++ && !invocation->json)
            putchar('\n');
        if (invocation->json)
            print_json(pool_to_json(&view, view.pools.items[i]));
        else
            pool_print(&view, view.pools.items[i], true);
    }
    if (ok)
        note_rest(&view);
    return pool_command_end(&view, ok, &err);
}
