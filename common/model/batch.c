#include "common/model/batch.h"

struct held_table {
    struct held_table *next;
    struct table *table;
};

struct position origin_place(const struct origin *origin)
{
    struct position place = {0};
    position_set(&place, origin->file, strlen(origin->file), origin->offset);
    return place;
}

struct batch *batch_new(void)
{
    return memory_zeroed(1, sizeof(struct batch));
}

void batch_reset(struct batch *batch)
{
    for (struct held_table *held = batch->tables; held; held = held->next)
        table_release(held->table);
    arena_reset(&batch->arena);
    *batch = (struct batch){.arena = batch->arena,
                            .changes = batch->changes,
                            .capacity = batch->capacity,
                            .gtids = batch->gtids,
                            .first_gtids = batch->first_gtids};
}

void batch_free(struct batch *batch)
{
    batch_reset(batch);
    arena_free(&batch->arena);
    gtids_free(&batch->gtids);
    gtids_free(&batch->first_gtids);
    free(batch->changes);
    free(batch);
}

void batch_hold(struct batch *batch, struct table *table)
{
    if (!table || (batch->tables && batch->tables->table == table))
        return;
    struct held_table held = {batch->tables, table_retain(table)};
    batch->tables = arena_copy(&batch->arena, &held, sizeof held);
}

struct origin *batch_begin_run(struct batch *batch, struct table *table,
                               const struct origin *origin)
{
    batch_hold(batch, table);
    batch_hold(batch, origin->old_table);
    struct origin *copy = arena_copy(&batch->arena, origin, sizeof *origin);
    copy->file = arena_string(&batch->arena, origin->file);
    copy->gtid = arena_string(&batch->arena, origin->gtid);

    return copy;
}

const struct value *change_completed(const struct change *update, struct batch *batch)
{
    size_t i = 0, count = update->table->column_count;
    while (i < count && update->after[i].state != VALUE_ABSENT)
        i++;
    if (i == count)
        return update->after;
    struct value *row = batch_new_row(batch, update->table);
    for (i = 0; i < count; i++)
        row[i] = update->after[i].state == VALUE_ABSENT ? update->before[i] : update->after[i];
    return row;
}

static void stay(struct batch *batch, const struct change *next)
{
    (void)batch, (void)next;
}

const struct rewind_point rewind_point_anywhere = {stay, NULL};

size_t batch_cut_point(const struct batch *batch, size_t count)
{
    const struct change *next = &batch->changes[count];
    bool is_second_half = count && next->op == OP_INSERT && next[-1].op == OP_DELETE &&
                          next[-1].origin == next->origin && next[-1].row == next->row;
    return next->origin->rewind_point ? count - is_second_half : 0;
}

void batch_cut(struct batch *batch, size_t count)
{
    const struct rewind_point *rewind_point = batch->changes[count].origin->rewind_point;
    batch->count = batch_cut_point(batch, count);
    batch->last_record = rewind_point ? rewind_point->last_record : NULL;
    *(batch->last_record ? &batch->last_record->next : &batch->records) = NULL;
    batch->has_resume_offset = false;
    batch->store_versions = (struct store_versions){0};
    if (batch->barrier == BARRIER_ATTEMPT_START) /* it has lost the start's records */
        batch->barrier = BARRIER_PLAIN;
    batch->activity = ACTIVITY_UNCHANGED;
    batch->scan = (struct scan_progress){0};
    if (rewind_point)
        rewind_point->rewind(batch, &batch->changes[batch->count]);
}

void batch_grow(struct batch *batch)
{
    batch->capacity = batch->capacity ? 2 * batch->capacity : 256;
    batch->changes = memory_resize(batch->changes, batch->capacity, sizeof *batch->changes);
}

void batch_put_record(struct batch *batch, const char *prefix, const char *id, cJSON *value)
{
    char *key = arena_alloc(&batch->arena, strlen(prefix) + strlen(id) + 1);
    stpcpy(stpcpy(key, prefix), id);
    char *text = json_finish(value);
    struct record *record = arena_alloc(&batch->arena, sizeof *record);
    *record = (struct record){.key = key, .value = arena_string(&batch->arena, text)};
    free(text);
    *(batch->records ? &batch->last_record->next : &batch->records) = record;
    batch->last_record = record;
}
