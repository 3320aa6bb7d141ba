/* added_columns.h: a scope is the part of a target table that one source table's rows go to: the
 * rows that have the values which its route adds. Without added columns, it is the whole table. A
 * scope is kept as a JSON object of those values. */
#pragma once

#include "common/model/table.h"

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
