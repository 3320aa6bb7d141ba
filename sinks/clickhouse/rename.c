/* rename.c: renames a table's columns as a schema change has renamed the source's.
 *
 * One statement can trade two names, or give a new column the name that it frees. After a crash the
 * names alone would not show how far that had come. So a column whose new name another still has
 * first takes a temporary one, and a note records that every column has left its old name. */
#include "common/base/text.h"
#include "sinks/clickhouse/alignment.h"
#include "sinks/clickhouse/sql.h"

static bool rename_column(struct ch_alignment *work, const struct ch_column *own,
                          const char *new_name, struct error *err)
{
    if (!ch_begin_edit(work, "renaming the column ", own->name, err))
        return false;
    /* The server takes a name with a dot for part of a nested column, and renames none to or from
     * one. */
    if (!own->locates_row && !strchr(own->name, '.') && !strchr(new_name, '.'))
        return ch_alter(work, ch_sql("RENAME COLUMN %N TO %N", own->name, new_name), err);
    struct ch_layout layout = ch_layout_of(work->target);
    ch_layout_rename(&layout, own->name, new_name);
    return ch_alter_by_rebuilding(work, &layout, NULL, err);
}

bool ch_set_aside(struct ch_alignment *work, const struct ch_column *column, struct error *err)
{
    char *name = NULL;
    for (unsigned number = 1; !name || ch_target_column(work->target, name); number++) {
        free(name);
        name = string_printf("%s_dropped_%u", column->name, number);
    }
    bool ok = rename_column(work, column, name, err);
    free(name);
    return ok;
}

/* Gives the column's old name, or NULL unless it is renamed. */
static const char *former_name(const struct ch_alignment *work, const struct column *column)
{
    const struct column *was = ch_ancestor(work, column);
    return was && !text_equal(was->name, column->name) ? was->name : NULL;
}

static bool takes_name_of_another(const struct ch_alignment *work, const struct column *column)
{
    for (size_t i = 0; i < work->table->column_count; i++)
        if (&work->table->columns[i] != column &&
            same_name(former_name(work, &work->table->columns[i]), column->name))
            return true;
    return false;
}

static bool leave_name(struct ch_alignment *work, const struct column *column,
                       const char *temporary, struct error *err)
{
    const char *old_name = former_name(work, column);
    const struct ch_column *own = old_name ? ch_target_column(work->target, old_name) : NULL;
    if (!own || text_equal(own->name, column->name) || ch_target_column(work->target, temporary))
        return true;
    if (takes_name_of_another(work, column))
        return rename_column(work, own, temporary, err);
    const struct ch_column *other = ch_target_column(work->target, column->name);
    return (!other || other == own || ch_column_is_internal(work->target, other) ||
            ch_set_aside(work, other, err)) &&
           rename_column(work, ch_target_column(work->target, old_name), column->name, err);
}

static bool take_name(struct ch_alignment *work, const struct column *column, const char *temporary,
                      struct error *err)
{
    const struct ch_column *own = ch_target_column(work->target, temporary);
    return !own || rename_column(work, own, column->name, err);
}

static bool for_each_column(struct ch_alignment *work,
                            bool (*step)(struct ch_alignment *, const struct column *, const char *,
                                         struct error *),
                            struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < work->table->column_count; i++) {
        char *temporary = string_printf(OWN_TABLE_PREFIX "renaming_%zu", i);
        ok = step(work, &work->table->columns[i], temporary, err);
        free(temporary);
    }
    return ok;
}

/* Gives a note that stands for the schema change's renames, or NULL if it has none. */
static char *describe_renames(const struct ch_alignment *work)
{
    cJSON *note = NULL, *renamed = NULL;
    for (size_t i = 0; i < work->table->column_count; i++) {
        const struct column *column = &work->table->columns[i];
        if (!former_name(work, column))
            continue;
        if (!note)
            renamed = cJSON_AddObjectToObject(note = cJSON_CreateObject(), "renamed");
        json_put_string(renamed, former_name(work, column), column->name);
    }
    return json_finish(note);
}

/* A table that other sources write keeps the old names for them; see new_columns.c. */
bool ch_rename_columns(struct ch_alignment *work, struct error *err)
{
    char *note = work->is_alone ? describe_renames(work) : NULL;
    if (!note)
        return true;
    char *key = ch_altering_key(work->target);
    bool ok = true;
    if (!text_equal(map_get(&work->ch->other_notes, key), note) &&
        (ok = for_each_column(work, leave_name, err))) {
        ch_put_note(work->ch, key, note);
        ok = ch_commit_now(work->ch, err);
    }
    free(key);
    free(note);
    return ok && for_each_column(work, take_name, err);
}
