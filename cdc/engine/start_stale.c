/* start_stale.c: finds the tables that are stale for a reason that no binlog shows. */
#include "cdc/engine/start.h"

bool start_mark_stale(struct start *start, struct table_plan *table_plan, struct error *err)
{
    if (!sink_find_lost(start->pipeline->sink, table_plan, err))
        return false;
    for (size_t i = 0; i < table_plan->count; i++) {
        const struct planned_table *planned = &table_plan->items[i];
        if (planned->loss && planned->is_delivered)
            table_state_mark_stale(map_get(&start->source->registry.tables, planned->source->id),
                                   STALE_VALUES, planned->loss, "its earlier rows are gone",
                                   start->batch);
    }
    return true;
}
