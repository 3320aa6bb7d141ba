#include "sinks/clickhouse/rebuild.h"

#include "sinks/clickhouse/sql.h"

/* A row that gets a number for the first time takes its version, as an inserted one does. */
static bool copy_rows(struct ch_sink *ch, const struct ch_target *target,
                      const struct ch_layout *layout, const struct ch_target *successor,
                      struct error *err)
{
    struct buffer to = {0}, from = {0};
    for (size_t i = 0; i < layout->column_count; i++) {
        if (!layout->columns[i].former_name)
            continue;
        ch_add_sql(&to, "%N, ", layout->columns[i].name);
        ch_add_sql(&from, "%N, ", layout->columns[i].former_name);
    }
    if (successor->row_number) {
        ch_add_sql(&to, "%N, ", successor->row_number->name);
        ch_add_sql(&from, "toUInt64(%N), ",
                   (target->row_number ? target->row_number : target->version)->name);
    }
    bool ok = ch_run_long(&ch->client, err,
                          "INSERT INTO %s (%s%N) SELECT %s%N FROM %s FINAL"
                          " SETTINGS max_partitions_per_insert_block = 0, async_insert = 0",
                          successor->id, buffer_text(&to), successor->version->name,
                          buffer_text(&from), target->version->name, target->id);
    buffer_free(&to);
    buffer_free(&from);
    return ok;
}

/* The notes have to hold for both tables, since a crash can come before or after they trade names.
 */
static bool prepare_notes(struct ch_sink *ch, const struct ch_target *target,
                          const struct ch_target *successor, struct error *err)
{
    bool ok = true;
    MAP_EACH(entry, &ch->notes.by_key) {
        struct ch_note *note = entry->value;
        if (note->target == target && !note->is_new) {
            strings_include(&note->uuids, successor->uuid);
            note->is_changed = true;
        }
        if (!ok || ch_note_destination(note) != target || !note->last_version)
            continue;
        struct buffer scope = {0};
        ch_add_scope(&scope, successor, ch_note_scope(note));
        ok = ch_fetch_number(&ch->client, &note->last_version, err,
                             "SELECT max(%N) FROM %s WHERE %s", successor->version->name,
                             successor->id, buffer_text(&scope));
        note->is_changed = true;
        buffer_free(&scope);
    }
    return ok && ch_commit_now(ch, err);
}

static bool replace(struct ch_sink *ch, struct ch_target *target, const struct ch_layout *layout,
                    struct ch_target *successor, bool *is_done, struct error *err)
{
    *is_done = true;
    if (!ch_layout_create(ch, layout, successor, target, err) || !ch_describe(ch, successor, err))
        return false;
    uint64_t lost_rows = 0;
    if (target->is_filled &&
        (!copy_rows(ch, target, layout, successor, err) ||
         !ch_fetch_number(&ch->client, &lost_rows, err,
                          "SELECT assumeNotNull(toUInt64((SELECT count() FROM %s FINAL) >"
                          " (SELECT count() FROM %s FINAL)))",
                          target->id, successor->id)))
        return false;
    if (!(*is_done = !lost_rows))
        return true;
    ch_expect(&ch->open.expectations, target);
    if (!prepare_notes(ch, target, successor, err) ||
        !ch_run(&ch->client, err, "EXCHANGE TABLES %s AND %s", target->id, successor->id) ||
        !ch_catalog_refresh(&ch->catalog, target, err))
        return false;
    CH_EACH_NOTE_OF(note, &ch->notes, target)
    if (!note->is_new)
        ch_note_take_uuid(note);
    return true;
}

bool ch_rebuild(struct ch_sink *ch, struct ch_target *target, const struct ch_layout *layout,
                bool *is_done, struct error *err)
{
    char *name = ch_temporary_name(ch);
    struct ch_target *successor = ch_catalog_find(&ch->catalog, target->db, name);
    free(name);
    bool ok = replace(ch, target, layout, successor, is_done, err) &&
              ch_run(&ch->client, err, "DROP TABLE IF EXISTS %s" CH_OF_ANY_SIZE, successor->id);
    ch_catalog_remove(&ch->catalog, successor);
    return ok || error_wrap(err, "making %s again", target->label);
}
