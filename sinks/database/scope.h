/* scope.h: a scope is the part of a target table that one source table's rows go to: the rows that
 * have the values which its route adds. Without added columns, it is the whole table. */
#pragma once

#include "sinks/database/target_database.h"

/* The key of a note about the table's scope, for the caller to free. */
char *scope_note_key(const char *kind, const struct table *table);

/* False for a table that is only a name, with the columns that its route adds. */
static inline bool table_has_own_columns(const struct table *table)
{
    return table->column_count && !table->columns[0].constant;
}

/* Gives the added columns' values by their names, for the caller to delete. */
cJSON *scope_to_json(const struct table *table);
/* Makes those columns added ones in the table, which gains any that it lacks. */
void scope_restore(struct table *table, const cJSON *scope);
/* Whether a row could be in both. */
bool scopes_overlap(const cJSON *a, const cJSON *b);

/* Appends a condition on the target's rows. It is false if the target lacks an added column. */
bool scope_render(const struct target_database *target_db, const struct target *target,
                  const cJSON *scope, struct buffer *out, struct error *err);
