/* alignment.h: the work of making one table fit a definition, as its files share it (see align.h).
 */
#pragma once

#include "sinks/clickhouse/rebuild.h"

struct ch_alignment {
    struct ch_sink *ch;
    struct ch_target *target;
    struct ch_note *note;
    const struct table *table;
    const struct origin *origin; /* of the schema change, or NULL */
    const struct table *old;     /* the definition before that; NULL if it is not known */
    bool is_alone;               /* no other source table goes to the target */
    bool is_trial;               /* the first edit only sets `has_begun`, and ends the work */
    bool has_begun;
};

/* Precedes each edit, and logs it as the action and the name. It fails if sink.onSchemaChange
 * forbids that, and in a trial. */
bool ch_begin_edit(struct ch_alignment *work, const char *action, const char *name,
                   struct error *err);
/* Runs an ALTER TABLE with these clauses, which it frees, and describes the table again. */
bool ch_alter(struct ch_alignment *work, char *clauses, struct error *err);
/* Rebuilds the table with the layout, which it frees. It refuses a table that the job has not made.
 * `is_done` is as in ch_rebuild, and may be NULL if the order keeps all rows apart. */
bool ch_alter_by_rebuilding(struct ch_alignment *work, struct ch_layout *layout, bool *is_done,
                            struct error *err);
/* Has this source's rows copied again, for wrong values in the column of that name, or with NULL
 * for another key. */
bool ch_alignment_repair(struct ch_alignment *work, const char *name, struct error *err);

/* The column of the old definition that has become this one; NULL if it is new or not known. */
static inline const struct column *ch_ancestor(const struct ch_alignment *work,
                                               const struct column *column)
{
    return work->old ? table_find_ancestor(work->old, work->table, column) : NULL;
}

/* The key of the note that says that DDL on the table may be half done, for the caller to free. */
char *ch_altering_key(const struct ch_target *target);

/* These are in rename.c. The second frees the column's name, by renaming it to NAME_dropped_N. */
bool ch_rename_columns(struct ch_alignment *work, struct error *err);
bool ch_set_aside(struct ch_alignment *work, const struct ch_column *column, struct error *err);
/* This is in new_columns.c. */
bool ch_add_columns(struct ch_alignment *work, struct error *err);
