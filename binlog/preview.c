#include "binlog/preview.h"

#include "cdc/job/guards.h"

bool preview_concerns(const struct mapping *mapping)
{
    return mapping->rules & ROW_RULES;
}

static bool is_counted(const struct mapping *mapping, const struct event *rows)
{
    enum op op = rows_operation(rows->type);
    /* A versioned table logs a delete as an update. */
    bool may_delete = op == OP_DELETE || (op == OP_UPDATE && mapping->layout.table->is_versioned);
    unsigned kinds = (may_delete ? 1U << RULE_DELETED | 1U << RULE_SWING : 0) |
                     (op == OP_UPDATE ? 1U << RULE_UPDATED | 1U << RULE_NULLS : 0) |
                     (op == OP_INSERT ? 1U << RULE_SWING | 1U << RULE_NULLS : 0);
    return mapping->rules & kinds;
}

struct impact *preview_impact(struct preview *preview, const struct mapping *mapping,
                              struct batch *batch)
{
    struct table *table = mapping->layout.table;
    struct impact **end = &preview->impacts;
    for (; *end; end = &(*end)->next)
        if ((*end)->table == table)
            return *end;
    struct impact impact = {.table = table,
                            .is_partly_copied = !coverage_is_whole(&mapping->tracked->copied)};
    size_t bytes = table->column_count * sizeof *impact.nulls;
    if (mapping->rules & 1U << RULE_NULLS)
        impact.nulls = memset(arena_alloc(&batch->arena, bytes), 0, bytes);
    batch_hold(batch, table);
    return *end = arena_copy(&batch->arena, &impact, sizeof impact);
}

/* A damaged row ends the count, and is reported when its turn comes. */
static void count_rows(struct impact *impact, const struct spooled *item, uint64_t rows_done,
                       struct rows *rows)
{
    struct error ignored;
    struct change change;
    bool ok = rows_open(rows, &item->event, &ignored);
    for (uint64_t row = 0; ok && rows->in.left; row++)
        if ((ok = rows_next(rows, &change, &ignored)) && row >= rows_done)
            impact_add(impact, &change);
}

void preview_add_event(struct preview *preview, const struct spooled *item, uint64_t rows_done,
                       struct rows_workspace *workspace, struct batch *batch)
{
    if (!item->is_guarded || !is_counted(item->mapping, &item->event))
        return;
    arena_reset(&workspace->scratch);
    count_rows(preview_impact(preview, item->mapping, batch), item, rows_done,
               &(struct rows){.layout = &item->mapping->layout,
                              .arena = &workspace->scratch,
                              .workspace = workspace});
}

bool preview_add_spooled(struct preview *preview, const struct spool *spool,
                         struct rows_workspace *workspace, struct batch *batch, struct error *err)
{
    struct spool ahead = spool_fork(spool);
    bool ok = true;
    for (struct spooled item; ok && spool_has_next(&ahead);)
        if ((ok = spool_next(&ahead, &item, err)))
            preview_add_event(preview, &item, 0, workspace, batch);
    spool_drop_fork(&ahead);
    return ok;
}
