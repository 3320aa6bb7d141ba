#include "sinks/clickhouse/changes.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "sinks/clickhouse/align.h"
#include "sinks/clickhouse/insert.h"
#include "sinks/clickhouse/replace.h"
#include "sinks/clickhouse/sql.h"
#include "sinks/clickhouse/survey.h"

/* Creates the table if it is missing. Altering it, or choosing where a copy goes, needs that no
 * rows are waiting. */
static bool make_ready(struct ch_sink *ch, struct ch_note *note, const struct table *table,
                       const struct origin *origin, struct error *err)
{
    struct ch_target *target = ch_note_destination(note);
    bool is_missing = !target->exists;
    if (is_missing && note->last_version)
        return error_set(err, ERROR_TRANSIENT, "something else has dropped the table %s",
                         target->label);
    if (!ch_align(ch, target, note, table, origin, err) || !ch_describe(ch, target, err))
        return false;
    if (is_missing && target == note->target)
        CH_EACH_NOTE_OF(other, &ch->notes, target)
    ch_note_take_uuid(other);
    return true;
}

static bool awaits_place(const struct ch_note *note)
{
    return note->copy.version && !note->copy.is_placed;
}

/* NULL on failure. */
static struct ch_binding *bind(struct ch_sink *ch, struct table *table, struct error *err)
{
    struct ch_note *note = ch_note_find(&ch->notes, table, table_source_id(table));
    struct ch_target *target =
        note ? ch_note_destination(note) : ch_catalog_find(&ch->catalog, table->db, table->name);
    return ch_describe(ch, target, err) ? ch_bind(ch, table, target, note, err) : NULL;
}

/* Binds the definition, unless its table needs DDL first. */
static bool meet_definition(struct ch_sink *ch, struct table *table, struct error *err)
{
    struct ch_note *note = ch->keeps_state ? ch_survey_adopt(ch, table, err) : NULL;
    if (ch->keeps_state &&
        (!note || (!ch_note_destination(note)->exists && !make_ready(ch, note, table, NULL, err))))
        return false;
    if (!note ||
        !(awaits_place(note) || ch_align_is_needed(ch, ch_note_destination(note), note, table)))
        return bind(ch, table, err) != NULL;
    *APPEND(ch->unaligned, ch->unaligned_count) = table_retain(table);
    return true;
}

void ch_forget_unaligned(struct ch_sink *ch)
{
    while (ch->unaligned_count)
        table_release(ch->unaligned[--ch->unaligned_count]);
    free(ch->unaligned);
    ch->unaligned = NULL;
}

static bool is_unaligned(const struct ch_sink *ch, const struct table *table)
{
    for (size_t i = 0; i < ch->unaligned_count; i++)
        if (ch->unaligned[i] == table)
            return true;
    return false;
}

bool ch_before_write(struct ch_sink *ch, const struct batch *batch, bool *needs_checkpoint,
                     struct error *err)
{
    ch_forget_unaligned(ch); /* of a batch whose rows were all cut off or dirty */
    for (size_t i = 0; i < batch->count && change_is_row(batch->changes); i++) {
        struct table *table = batch->changes[i].table;
        if ((!i || table != batch->changes[i - 1].table) && !ch_binding_of(ch, table) &&
            !is_unaligned(ch, table) && !meet_definition(ch, table, err))
            return false;
    }
    *needs_checkpoint =
        ch->has_unsaved_changes && (ch->unaligned_count || !change_is_row(batch->changes));
    return true;
}

/* Aligns the definitions that ch_before_write has put off. */
static bool align_waiting(struct ch_sink *ch, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; i < ch->unaligned_count; i++) {
        struct table *table = ch->unaligned[i];
        struct ch_note *note = ok ? ch_survey_adopt(ch, table, err) : NULL;
        ok = note && ch_target_check_engine(ch, note->target, err) &&
             (!awaits_place(note) || ch_copy_place(ch, note, table, err)) &&
             make_ready(ch, note, table, NULL, err);
    }
    ch_forget_unaligned(ch);
    return ok;
}

/* A table that has the new name holds the rows of an earlier source table, if any. */
static void clear_name(struct ch_sink *ch, struct ch_target *target)
{
    char *kept = string_printf(OWN_TABLE_PREFIX "kept_%s", target->uuid),
         *only_if = ch_sql_still_has_name(target);
    if (target->is_filled)
        log_warning("the earlier table %s is kept as %s", target->label, kept);
    ch_add_step(ch, target,
                (struct ch_step){target->is_filled ? ch_sql("RENAME TABLE %s TO %N.%N", target->id,
                                                            target->db, kept)
                                                   : ch_sql("DROP TABLE %s", target->id),
                                 .only_if = only_if});
    free(kept);
}

/* The table is renamed by the commit, so that no start finds it missing under either name. */
static bool follow_rename(struct ch_sink *ch, const struct change *change, struct error *err)
{
    const struct table *table = change->table;
    struct ch_note *note = ch_survey_adopt(ch, change->origin->old_table, err);
    struct ch_target *to = ch_catalog_find(&ch->catalog, table->db, table->name);
    if (!note || !ch_describe(ch, to, err))
        return false;
    struct ch_target *from = note->target;
    /* A load's copy is complete. Any other is unfinished, and the job begins it again. */
    if (note->copy.version && note->copy.reason == CH_COPY_LOAD && !ch_copy_end(ch, note, err))
        return false;
    ch_copy_abandon(ch, note);
    if (!ch_describe(ch, from, err) || !make_ready(ch, note, table, change->origin, err) ||
        !ch_make_database(&ch->client, to->db, err))
        return false;
    log_info("renaming the table %s to %s", from->label, to->label);
    if (to->exists)
        clear_name(ch, to);
    ch_add_step(ch, from,
                (struct ch_step){ch_sql("RENAME TABLE %s TO %s", from->id, to->id),
                                 .only_if = ch_sql_still_has_name(from)});
    from->awaits_steps = to->awaits_steps = true;
    for (size_t i = ch->notes.by_key.count; i--;)
        if (((struct ch_note *)ch->notes.by_key.entries[i].value)->target == to)
            ch_note_remove(&ch->notes, ch->notes.by_key.entries[i].value);
    ch_note_move(&ch->notes, note, table);
    return true;
}

static bool follow_schema(struct ch_sink *ch, const struct change *change, struct error *err)
{
    const struct table *table = change->table, *old = change->origin->old_table;
    if (!table->column_count)
        return true;
    if (old->column_count && !text_equal(old->id, table->id))
        return follow_rename(ch, change, err);
    struct ch_note *note = ch_survey_adopt(ch, table, err);
    /* The table keeps its old rows until a staging table replaces it, and that may never happen. */
    return note &&
           (!note->copy.staging || !note->target->exists ||
            ch_align(ch, note->target, note, table, change->origin, err)) &&
           make_ready(ch, note, table, change->origin, err);
}

static bool write_statements(struct ch_sink *ch, const struct batch *batch, struct error *err)
{
    for (const struct change *change = batch->changes; change < batch->changes + batch->count;
         change++)
        if (!(change->op == OP_TRUNCATE ? ch_apply_truncate : follow_schema)(ch, change, err))
            return false;
    return true;
}

static bool write_rows(struct ch_sink *ch, const struct batch *batch, struct write_result *result,
                       struct error *err)
{
    const struct change *next = batch->changes, *end = next + batch->count;
    if (!align_waiting(ch, err))
        return false;
    while (next < end) {
        /* The table fits the definition by now, but DDL on any table ends every binding. */
        struct ch_binding *binding = ch_binding_of(ch, next->table);
        if (!binding && !(binding = bind(ch, next->table, err)))
            return false;
        if (!ch_inserts_add(ch, binding, &next, end, &result->bytes, err)) {
            result->refused = next;
            return false;
        }
    }
    return true;
}

bool ch_write(struct ch_sink *ch, const struct batch *batch, struct write_result *result,
              struct error *err)
{
    /* The clock only makes a version tell when it was written. Nothing depends on it. */
    uint64_t now_ns = (uint64_t)clock_wall_ms() * 1000000;
    ch->version = ch->version < now_ns ? now_ns : ch->version;
    ch->has_unsaved_changes = true;
    if (!change_is_row(batch->changes)) {
        result->commit_hint = HINT_COMMIT_AND_WAIT;
        return write_statements(ch, batch, err);
    }
    bool ok = write_rows(ch, batch, result, err);
    if (ch->open_bytes >= ch->most_bytes || ch->open_rows >= ch->most_rows)
        result->commit_hint = HINT_COMMIT;
    /* A commit has to fit in memory, so this one may not wait for the source's transaction to end.
     */
    if (ch->open_bytes >= ch->most_bytes + ch->most_bytes / 2)
        result->commit_hint = HINT_COMMIT_AND_WAIT;
    return ok;
}
