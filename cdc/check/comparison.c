#include "cdc/check/comparison.h"

#include "common/config/job.h"
#include "snapshot/reader.h"
#include "snapshot/splitter.h"

static void group(struct comparisons *all, const struct table_plan *table_plan)
{
    for (size_t i = 0; i < table_plan->count; i++) {
        const struct planned_table *planned = &table_plan->items[i];
        struct comparison *comparison = map_get(&all->by_target, planned->table->id);
        if (!planned->table->column_count || map_get(all->skipped, planned->table->id))
            continue;
        if (!comparison) {
            comparison = memory_zeroed(1, sizeof *comparison);
            comparison->number = all->by_target.count;
            map_put(&all->by_target, planned->table->id, comparison);
        }
        *APPEND(comparison->sources, comparison->source_count) = planned;
    }
}

static bool add_rows(struct comparisons *all, struct comparison *comparison, struct batch *batch,
                     struct error *err)
{
    struct routed_batch *routed = routed_batch_new(batch);
    bool ok = router_apply(all->router, routed, TRUNCATE_EMIT, err) &&
              comparison->digester->ops->prepare(comparison->digester, routed->changes,
                                                 routed->count, err);
    for (size_t i = 0; ok && i < routed->count; i++)
        row_diff_add(all->row_diff, SIDE_SOURCE,
                     comparison->digester->ops->row(comparison->digester, routed->changes[i].table,
                                                    routed->changes[i].after));
    comparison->rows += routed->count;
    batch_reset(batch);
    return ok;
}

static bool read_chunk(struct comparisons *all, struct comparison *comparison, struct table *table,
                       struct key_order order, const struct range *chunk, struct error *err)
{
    struct reader *reader =
        reader_open_range(all->read_connection, table, order, chunk, NULL, "", err);
    if (!reader)
        return false;
    struct batch *batch = batch_new();
    struct change change = {.table = table, .origin = &(struct origin){0}, .op = OP_READ};
    bool ok;
    while ((ok = reader_next(reader, &batch->arena, &change.after, err)) && change.after) {
        batch_add(batch, change);
        batch->is_irregular = reader_met_unsound(reader);
        if (batch_is_full(batch) && !(ok = add_rows(all, comparison, batch, err)))
            break;
    }
    ok = ok && add_rows(all, comparison, batch, err);
    batch_free(batch);
    reader_close(reader);
    return ok;
}

/* Each chunk is a statement of its own, so that no read view stays open on the source. */
static bool read_source(struct comparisons *all, struct comparison *comparison, struct table *table,
                        struct error *err)
{
    const struct listed *listed = map_get(all->listing, table->id);
    struct splitter splitter;
    bool ok = splitter_init(&splitter, all->read_connection, table,
                            &(struct coverage){.order = key_index_order(table)}, listed->rows,
                            (uint64_t)all->job->snapshot.chunk_rows, err);
    for (bool found = true; ok && found;) {
        struct range chunk = {0};
        ok = splitter_next(&splitter, all->read_connection, &chunk, &found, err) &&
             (!found || read_chunk(all, comparison, table, splitter.order, &chunk, err));
        range_free(&chunk);
    }
    splitter_free(&splitter);
    return ok || error_wrap(err, "reading %s.%s", table->db, table->name);
}

static void add_target_row(void *row_diff, const struct digest *digest)
{
    row_diff_add(row_diff, SIDE_TARGET, digest);
}

static char *find_unreadable(const struct comparison *comparison, const struct job *job,
                             const struct table_registry *registry)
{
    struct buffer text = {0};
    if (!comparison->digester->exists)
        buffer_add_text(&text, "the target has no such table");
    for (size_t i = 0; !text.length && i < comparison->source_count; i++) {
        const struct table *table = comparison->sources[i]->table;
        const struct table_state *table_state =
            map_get(&registry->tables, comparison->sources[i]->source->id);
        if (table_state && (!coverage_is_whole(&table_state->copied) || table_state->is_deferred))
            buffer_add_text(&text, "its copy is not finished");
        bool has_any = false;
        for (size_t column = 0; !text.length && column < table->column_count; column++) {
            bool has = comparison->digester->ops->has_column(comparison->digester,
                                                             table->columns[column].name);
            has_any |= has;
            if (!has && (job->sink.on_schema_change != SCHEMA_IGNORE ||
                         (column + 1 == table->column_count && !has_any)))
                buffer_printf(&text, "the target lacks the column %s", table->columns[column].name);
        }
    }
    return text.length ? buffer_take(&text) : NULL;
}

static bool compare(struct comparisons *all, struct comparison *comparison,
                    const struct table_registry *registry, struct error *err)
{
    struct table **tables = memory_zeroed(comparison->source_count, sizeof(struct table *));
    for (size_t i = 0; i < comparison->source_count; i++)
        tables[i] = comparison->sources[i]->table;
    comparison->digester =
        all->target->ops->open_table(all->target, tables, comparison->source_count, err);
    free(tables);
    if (!comparison->digester)
        return false;
    if ((comparison->unreadable = find_unreadable(comparison, all->job, registry)))
        return true;
    for (size_t i = 0; i < comparison->source_count; i++)
        if (!read_source(all, comparison, comparison->sources[i]->source, err))
            return false;
    return comparison->digester->ops->scan(comparison->digester, add_target_row, all->row_diff,
                                           err) &&
           row_diff_close_table(all->row_diff, comparison->number, &comparison->differences, err);
}

bool comparisons_run(struct comparisons *all, const struct table_plan *table_plan,
                     const struct table_registry *registry, struct error *err)
{
    group(all, table_plan);
    if (!(all->read_connection = reader_connect(all->source, err)))
        return false;
    MAP_EACH(entry, &all->by_target)
        if (!compare(all, entry->value, registry, err))
            return false;
    return true;
}

/* Without a row, marks every difference in the table. */
static void mark_in_flight(struct comparisons *all, struct comparison *comparison,
                           struct table *table, const struct value *row)
{
    uint64_t count = row_diff_remove(
        all->row_diff, comparison->number,
        row ? &comparison->digester->ops->row(comparison->digester, table, row)->key : NULL);
    comparison->differences -= count;
    comparison->in_flight += count;
}

void comparisons_mark_in_flight(void *comparisons, const struct routed_batch *routed)
{
    struct comparisons *all = comparisons;
    for (const struct change *change = routed->changes;
         change && change < routed->changes + routed->count; change++) {
        struct comparison *comparison = map_get(&all->by_target, change->table->id);
        if (comparison && change->op == OP_SCHEMA)
            comparison->is_changing = true;
        if (!comparison || !comparison->differences)
            continue;
        if (change->op == OP_TRUNCATE || change->op == OP_SCHEMA) {
            mark_in_flight(all, comparison, NULL, NULL);
            continue;
        }
        if (all->has_target_error || (all->has_target_error = !comparison->digester->ops->prepare(
                                          comparison->digester, change, 1, &all->target_error)))
            return;
        if (change->before)
            mark_in_flight(all, comparison, change->table, change->before);
        if (change->after)
            mark_in_flight(all, comparison, change->table,
                           change->before ? change_completed(change, routed->batch)
                                          : change->after);
    }
}

void comparisons_mark_unlogged(struct comparisons *all, const struct map *ids)
{
    MAP_EACH(entry, &all->by_target) {
        struct comparison *comparison = entry->value;
        for (size_t i = 0; comparison->differences && i < comparison->source_count; i++)
            if (map_get(ids, comparison->sources[i]->source->id))
                mark_in_flight(all, comparison, NULL, NULL);
    }
}

bool comparison_has_failed(const struct comparison *comparison)
{
    return comparison->differences || (comparison->unreadable && !comparison->is_changing);
}

bool comparisons_have_failed(const struct comparisons *all)
{
    MAP_EACH(entry, &all->by_target)
        if (comparison_has_failed(entry->value))
            return true;
    return false;
}

static void comparison_free(void *freed)
{
    struct comparison *comparison = freed;
    if (comparison->digester)
        comparison->digester->ops->close(comparison->digester);
    free(comparison->sources);
    free(comparison->unreadable);
    free(comparison);
}

void comparisons_free(struct comparisons *all)
{
    map_free(&all->by_target, comparison_free);
    connection_close(all->read_connection);
}
