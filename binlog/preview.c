#include "binlog/preview.h"

#include "binlog/cascaded_rows.h"
#include "common/config/guards.h"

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

struct preview *impact_count_preview_for(struct impact_count *impact_count, struct batch *batch)
{
    if (!impact_count->preview)
        *impact_count = (struct impact_count){
            arena_copy(&batch->arena, &(struct preview){0}, sizeof(struct preview)),
            .owner = batch};
    return batch == impact_count->owner ? impact_count->preview : NULL;
}

struct impact *impact_count_entry(struct impact_count *impact_count, const struct mapping *mapping)
{
    struct batch *batch = impact_count->owner;
    struct table *table = mapping->layout.table;
    struct impact **end = &impact_count->preview->impacts;
    for (; *end; end = &(*end)->next)
        if ((*end)->table == table)
            return *end;
    struct impact impact = {.table = table,
                            .is_partly_copied = !table_state_follows_all(mapping->table_state)};
    size_t bytes = table->column_count * sizeof *impact.nulls;
    if (mapping->rules & 1U << RULE_NULLS)
        impact.nulls = memset(arena_alloc(&batch->arena, bytes), 0, bytes);
    batch_hold(batch, table);
    return *end = arena_copy(&batch->arena, &impact, sizeof impact);
}

/* The index of the first guarded row in the owner, or that batch's count if it has none. */
static size_t find_first_row(const struct impact_count *impact_count)
{
    size_t first = 0;
    while (first < impact_count->owner->count &&
           impact_count->owner->changes[first].origin->preview != impact_count->preview)
        first++;
    return first;
}

bool impact_count_is_needed(const struct impact_count *impact_count)
{
    return impact_count->first ||
           (impact_count->preview && find_first_row(impact_count) < impact_count->owner->count);
}

bool impact_count_withhold(struct impact_count *impact_count, struct batch *batch)
{
    enum { MOST_BYTES = 2 << 20 };
    if ((impact_count->bytes += batch_weight(batch)) > MOST_BYTES)
        return false;
    *(impact_count->first ? &impact_count->last->next : &impact_count->first) = batch;
    impact_count->last = batch;
    batch->next = NULL;
    return true;
}

static struct batch *take_first(struct impact_count *impact_count)
{
    struct batch *batch = impact_count->first;
    impact_count->first = batch->next;
    batch->next = NULL;
    return batch;
}

void impact_count_finish(struct impact_count *impact_count, struct queue *queue)
{
    while (impact_count->first)
        queue_push(queue, take_first(impact_count));
    *impact_count = (struct impact_count){0};
}

void impact_count_take_back(struct impact_count *impact_count, struct source *source,
                            struct batch **batch)
{
    if (impact_count_is_needed(impact_count)) {
        batch_cut(impact_count->owner, find_first_row(impact_count));
        source->resume_offset = impact_count->owner->resume_offset;
    }
    if (impact_count->first) {
        if (*batch)
            queue_recycle(source->queue, *batch);
        *batch = take_first(impact_count);
    }
    while (impact_count->first)
        queue_recycle(source->queue, take_first(impact_count));
    *impact_count = (struct impact_count){0};
}

/* A damaged row ends the count. The error is reported later, when the row is delivered. */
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

static void count_cascaded(struct impact *impact, const struct spooled *item, uint64_t rows_done,
                           struct arena *arena)
{
    struct change change;
    struct cursor in = cascaded_rows_open(item, arena);
    for (uint64_t row = 0; in.left; row++) {
        cascaded_rows_next(&in, item, arena, &change);
        if (row >= rows_done)
            impact_add(impact, &change);
    }
}

static void add_event(struct impact_count *impact_count, const struct spooled *item,
                      uint64_t rows_done, struct rows_workspace *workspace)
{
    if (!item->is_guarded || !is_counted(item->mapping, &item->event))
        return;
    arena_reset(&workspace->scratch);
    struct impact *impact = impact_count_entry(impact_count, item->mapping);
    struct rows rows = rows_new(&item->mapping->layout, &workspace->scratch, workspace);
    if (item->cascaded_rows)
        count_cascaded(impact, item, rows_done, &workspace->scratch);
    else
        count_rows(impact, item, rows_done, &rows);
}

bool impact_count_look_ahead(struct impact_count *impact_count, const struct spooled *item,
                             uint64_t rows_done, const struct spool *spool,
                             struct rows_workspace *workspace, struct error *err)
{
    if (rows_done)
        add_event(impact_count, item, rows_done, workspace);
    struct spool ahead = spool_fork(spool);
    bool ok = true;
    for (struct spooled next; ok && spool_has_next(&ahead);)
        if ((ok = spool_next(&ahead, &next, err)))
            add_event(impact_count, &next, 0, workspace);
    spool_drop_fork(&ahead);
    return ok;
}
