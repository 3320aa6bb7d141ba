#include "cdc/capture/destinations.h"

#include "cdc/route/router.h"

/* The tables that go to one destination, as far as a `t` without added columns can tell. */
struct group {
    struct planned_table **items;
    size_t count;
};

static void group_free(void *group)
{
    free(((struct group *)group)->items);
    free(group);
}

static bool has_added_column(const struct table *table)
{
    return table->column_count && table->columns[table->column_count - 1].constant;
}

static void judge_group(const struct group *group, bool tells_by_columns)
{
    for (size_t i = 0; i < group->count; i++) {
        struct planned_table *planned = group->items[i];
        planned->shares_destination = group->count > 1 || planned->has_other_writers;
        for (size_t other = 0; !planned->is_merged && other < group->count; other++)
            planned->is_merged =
                other != i && !(tells_by_columns &&
                                router_tells_apart(planned->routed, group->items[other]->routed));
        /* Jobs that add columns to a topic's rows do so to tell their rows apart. */
        planned->has_foreign_rows |=
            planned->has_other_writers && !(tells_by_columns && has_added_column(planned->routed));
    }
}

void destinations_judge(const struct job *job, struct table_plan *table_plan)
{
    enum truncate_scope scope = job->sink.format->truncate_scope;
    bool tells_by_columns = scope == SCOPE_NAME_AND_COLUMNS || scope == SCOPE_COLUMNS;
    bool tells_by_name =
        scope == SCOPE_TOPIC ? !job->sink.type->sends_messages : scope != SCOPE_COLUMNS;
    struct map groups = {0};
    struct buffer key = {0};
    for (size_t i = 0; i < table_plan->count; i++) {
        struct planned_table *planned = &table_plan->items[i];
        key.length = 0;
        buffer_printf(&key, "%s %s", tells_by_name ? planned->table->id : "",
                      planned->destination ? planned->destination : "");
        struct group *group = map_get(&groups, buffer_text(&key));
        if (!group)
            map_put(&groups, buffer_text(&key), group = memory_zeroed(1, sizeof *group));
        group->items = memory_extend(group->items, group->count, sizeof(struct planned_table *));
        group->items[group->count++] = planned;
    }
    MAP_EACH(entry, &groups)
        judge_group(entry->value, tells_by_columns);
    map_free(&groups, group_free);
    buffer_free(&key);
}
