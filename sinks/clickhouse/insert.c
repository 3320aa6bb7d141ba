#include "sinks/clickhouse/insert.h"

#include "sinks/clickhouse/block.h"
#include "sinks/clickhouse/sql.h"
#include "sinks/clickhouse/tombstones.h"

struct ch_insert {
    struct ch_target *target;
    struct ch_block block;
    struct strings columns; /* the source's, which the block has first */
    size_t bytes;           /* as counted in the sink's open_bytes */
    bool has_rows, has_markers;
    bool has_changes;       /* and not only copied rows, of which none replaces another */
    uint64_t first_version; /* below those of its rows */
    uint64_t least_row;     /* see struct ch_markers */
    struct map superseding; /* by a note's key: the statement that deletes its superseded rows */
};

static void insert_free(void *freed)
{
    struct ch_insert *insert = freed;
    ch_block_free(&insert->block);
    strings_free(&insert->columns);
    map_free(&insert->superseding, free);
    free(insert);
}

static struct ch_insert *insert_new(struct ch_sink *ch, const struct ch_binding *binding,
                                    uint64_t least_row)
{
    struct ch_target *target = binding->target;
    struct ch_insert *insert = memory_zeroed(1, sizeof *insert);
    *insert =
        (struct ch_insert){target, .first_version = ch_next_version(ch), .least_row = least_row};
    for (size_t i = 0; i < binding->column_count; i++) {
        const struct ch_column *column = binding->columns[i].column;
        ch_block_add_column(&insert->block, column->name, &binding->columns[i].type);
        strings_printf(&insert->columns, "%s", column->name);
    }
    const struct ch_column *internal[] = {target->version, target->deleted, target->row_number};
    for (size_t i = 0; binding->has_versions && i < COUNT_OF(internal) && internal[i]; i++)
        ch_block_add_column(&insert->block, internal[i]->name, &internal[i]->type);
    return insert;
}

static struct ch_insert *insert_for(struct ch_sink *ch, struct ch_binding *binding)
{
    if (binding->insert && binding->commit == ch->commits)
        return binding->insert;
    uint64_t least_row =
        binding->note && binding->target->row_number ? binding->note->copy.version : 0;
    struct buffer key = {0};
    ch_add_sql(&key, "%s %U", binding->target->id, least_row);
    for (size_t i = 0; i < binding->column_count; i++)
        ch_add_sql(&key, " %U", (uint64_t)(binding->columns[i].column - binding->target->columns));
    binding->commit = ch->commits;
    if (!(binding->insert = map_get(&ch->inserts, buffer_text(&key))))
        map_put(&ch->inserts, key.data, binding->insert = insert_new(ch, binding, least_row));
    buffer_free(&key);
    return binding->insert;
}

static bool refuse_partial(const struct ch_binding *binding, const struct ch_bound_column *bound,
                           struct error *err)
{
    return error_set(
        err, ERROR_FATAL,
        "a row image for %s lacks the column %s, and ClickHouse replaces whole rows. Set "
        "binlog_row_image to FULL, and run: tailrace resnapshot",
        binding->target->label, bound->column->name);
}

/* A tombstone needs only the values that find its row, and a marker needs all. */
static bool add_row(struct ch_sink *ch, const struct ch_binding *binding, const struct value *row,
                    bool is_removal, struct error *err)
{
    struct ch_insert *insert = binding->insert;
    struct ch_block *block = &insert->block;
    bool has_numbers = binding->target->row_number != NULL;
    size_t count = binding->column_count;
    for (size_t i = 0; i < count; i++) {
        const struct ch_bound_column *bound = &binding->columns[i];
        const struct value *value = &row[bound->number];
        bool may_default = is_removal && !has_numbers && !bound->column->locates_row;
        if (ch_block_put(block, i, &bound->pairing, value, may_default, &ch->scratch, err))
            continue;
        if (value->state == VALUE_ABSENT && !(is_removal && value->is_withheld))
            return refuse_partial(binding, bound, err);
        return is_removal; /* the target cannot hold that row, and so does not have it */
    }
    uint64_t version = ch_next_version(ch);
    bool is_marker = is_removal && has_numbers;
    if (binding->has_versions) {
        ch_block_put_number(block, count, is_marker ? insert->first_version : version);
        ch_block_put_number(block, count + 1, is_removal);
        if (has_numbers)
            ch_block_put_number(block, count + 2, version);
    }
    ch_block_end_row(block);
    insert->has_rows = true;
    insert->has_markers |= is_marker;
    if (binding->note && !is_marker)
        binding->note->last_version = version;
    return true;
}

static bool moves_row(const struct ch_binding *binding, const struct change *update)
{
    if (binding->target->row_number)
        return true;
    for (size_t i = 0; binding->is_loose && i < binding->column_count; i++) {
        const struct ch_bound_column *bound = &binding->columns[i];
        if (bound->column->locates_row &&
            !value_equal(bound->pairing.column->form, &update->before[bound->number],
                         &update->after[bound->number]))
            return true;
    }
    return false;
}

/* The new row is added first, since it can be dirty. Its version is still above the tombstone's,
 * for the two can have the same sorting key. */
static bool add_move(struct ch_sink *ch, const struct ch_binding *binding,
                     const struct change *update, struct error *err)
{
    uint64_t before = ch->version++;
    if (!add_row(ch, binding, update->after, false, err))
        return false;
    uint64_t after = ch->version;
    ch->version = before;
    bool ok = add_row(ch, binding, update->before, true, err);
    ch->version = binding->note->last_version = after;
    return ok;
}

/* A change finds the row that it replaces by its old values. A copied row has none, and after a
 * dirty update the target's row has other ones. */
static bool may_leave_old_row(const struct ch_sink *ch, const struct ch_binding *binding,
                              const struct change *change)
{
    const struct ch_note *note = binding->note;
    if (change->op != OP_READ)
        return !note->is_own || limits_tolerate(&ch->job->error_limit);
    return change->origin->replayed ||
           (!note->copy.version && !(ch->sink.is_loading && note->is_own));
}

static void delete_superseded(const struct ch_binding *binding, const struct table *table)
{
    struct ch_insert *insert = binding->insert;
    if (map_get(&insert->superseding, binding->note->key))
        return;
    struct buffer key = {0}, scope = {0};
    for (size_t i = 0; i < binding->column_count; i++)
        if (table_key_has(table, binding->columns[i].number))
            ch_add_sql(&key, key.length ? ", %N" : "%N", binding->columns[i].column->name);
    ch_add_scope(&scope, binding->target, ch_note_scope(binding->note));
    map_put(&insert->superseding, binding->note->key,
            ch_sql_delete_superseded(binding->target, buffer_text(&key), buffer_text(&scope),
                                     insert->first_version));
    buffer_free(&key);
    buffer_free(&scope);
}

static bool add_change(struct ch_sink *ch, const struct ch_binding *binding,
                       const struct change *change, struct error *err)
{
    bool ok = !change->after ? add_row(ch, binding, change->before, true, err)
              : change->op == OP_UPDATE && change->before && moves_row(binding, change)
                  ? add_move(ch, binding, change, err)
                  : add_row(ch, binding, change->after, false, err);
    binding->insert->has_changes |= change->op != OP_READ;
    if (ok && binding->is_loose && binding->note && may_leave_old_row(ch, binding, change))
        delete_superseded(binding, change->table);
    return ok;
}

bool ch_inserts_add(struct ch_sink *ch, struct ch_binding *binding, const struct change **next,
                    const struct change *end, uint64_t *bytes, struct error *err)
{
    const struct change *first = *next;
    struct ch_insert *insert = insert_for(ch, binding);
    size_t plain_bytes = ch_block_plain_bytes(&insert->block);
    bool ok = true;
    while (*next < end && (*next)->table == first->table &&
           (ok = add_change(ch, binding, *next, err)))
        ++*next;
    *bytes += ch_block_plain_bytes(&insert->block) - plain_bytes;
    ch_block_pack(&insert->block);
    ch->open_rows += (size_t)(*next - first);
    ch->open_bytes -= insert->bytes;
    ch->open_bytes += insert->bytes = ch_block_bytes(&insert->block);
    if (binding->note)
        binding->note->is_changed = binding->note->has_rows = true;
    return ok;
}

static void finish(struct ch_sink *ch, struct ch_insert *insert)
{
    struct ch_target *target = insert->target;
    struct buffer sql = {0};
    ch_add_sql(&sql, "INSERT INTO %s", target->id);
    for (size_t i = 0; i < insert->block.column_count; i++)
        ch_add_sql(&sql, i ? ", %N" : " (%N", insert->block.columns[i].name);
    /* Without versions, two inserts can have the same bytes, and a server could drop the second.
     * The server's search for replaced rows is a third of an insert's cost. */
    ch_add_sql(&sql,
               ") SETTINGS async_insert = 0, max_partitions_per_insert_block = 0%s FORMAT Native",
               !ch->keeps_state      ? ", insert_deduplicate = 0"
               : insert->has_changes ? ""
                                     : ", optimize_on_insert = 0");
    /* A repeat must not hide that someone has emptied the table since. */
    ch_add_step(
        ch, target,
        (struct ch_step){buffer_take(&sql),
                         target->is_filled && !target->expires_rows
                             ? ch_sql("SELECT count() FROM (SELECT 1 FROM %s LIMIT 1)", target->id)
                             : NULL,
                         .body = ch_block_finish(&insert->block)});
    target->is_filled = true;
    if (insert->has_markers) {
        struct ch_markers markers = {&insert->columns, insert->first_version, ch_next_version(ch),
                                     insert->least_row};
        ch_add_step(ch, target,
                    (struct ch_step){ch_sql_delete_marked(target, &markers), .is_long = true});
    }
    MAP_EACH(entry, &insert->superseding)
        ch_add_step(ch, target, (struct ch_step){string_copy(entry->value), .is_long = true});
}

void ch_inserts_finish(struct ch_sink *ch)
{
    MAP_EACH(entry, &ch->inserts) {
        struct ch_insert *insert = entry->value;
        if (insert->has_rows)
            finish(ch, insert);
        ch_block_free(&insert->block);
    }
    ch_inserts_free(ch);
}

void ch_inserts_free(struct ch_sink *ch)
{
    map_free(&ch->inserts, insert_free);
    ch->open_rows = ch->open_bytes = 0;
}
