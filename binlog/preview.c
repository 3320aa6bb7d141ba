#include "binlog/preview.h"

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

struct preview *tally_preview_for(struct tally *tally, struct batch *batch)
{
    if (!tally->preview)
        *tally = (struct tally){
            arena_copy(&batch->arena, &(struct preview){0}, sizeof(struct preview)), .home = batch};
    return batch == tally->home ? tally->preview : NULL;
}

struct impact *tally_impact(struct tally *tally, const struct mapping *mapping)
{
    struct batch *batch = tally->home;
    struct table *table = mapping->layout.table;
    struct impact **end = &tally->preview->impacts;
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

/* Its place in the home batch, or that batch's count. */
static size_t find_first_row(const struct tally *tally)
{
    size_t first = 0;
    while (first < tally->home->count &&
           tally->home->changes[first].origin->preview != tally->preview)
        first++;
    return first;
}

bool tally_is_needed(const struct tally *tally)
{
    return tally->first || (tally->preview && find_first_row(tally) < tally->home->count);
}

bool tally_withhold(struct tally *tally, struct batch *batch)
{
    enum { MOST_BYTES = 2 << 20 };
    if ((tally->bytes += batch_weight(batch)) > MOST_BYTES)
        return false;
    *(tally->first ? &tally->last->next : &tally->first) = batch;
    tally->last = batch;
    batch->next = NULL;
    return true;
}

static struct batch *take_first(struct tally *tally)
{
    struct batch *batch = tally->first;
    tally->first = batch->next;
    batch->next = NULL;
    return batch;
}

void tally_finish(struct tally *tally, struct queue *queue)
{
    while (tally->first)
        queue_push(queue, take_first(tally));
    *tally = (struct tally){0};
}

void tally_take_back(struct tally *tally, struct source *source, struct batch **batch)
{
    if (tally_is_needed(tally)) {
        batch_cut(tally->home, find_first_row(tally));
        source->bookmark = tally->home->bookmark;
    }
    if (tally->first) {
        if (*batch)
            queue_recycle(source->queue, *batch);
        *batch = take_first(tally);
    }
    while (tally->first)
        queue_recycle(source->queue, take_first(tally));
    *tally = (struct tally){0};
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

static void add_event(struct tally *tally, const struct spooled *item, uint64_t rows_done,
                      struct rows_workspace *workspace)
{
    if (!item->is_guarded || !is_counted(item->mapping, &item->event))
        return;
    arena_reset(&workspace->scratch);
    count_rows(tally_impact(tally, item->mapping), item, rows_done,
               &(struct rows){.layout = &item->mapping->layout,
                              .arena = &workspace->scratch,
                              .workspace = workspace});
}

bool tally_look_ahead(struct tally *tally, const struct spooled *item, uint64_t rows_done,
                      const struct spool *spool, struct rows_workspace *workspace,
                      struct error *err)
{
    if (rows_done)
        add_event(tally, item, rows_done, workspace);
    struct spool ahead = spool_fork(spool);
    bool ok = true;
    for (struct spooled next; ok && spool_has_next(&ahead);)
        if ((ok = spool_next(&ahead, &next, err)))
            add_event(tally, &next, 0, workspace);
    spool_drop_fork(&ahead);
    return ok;
}
