/* scope.h: a scope (sinks/tables/added_columns.h) in a database's notes and statements. */
#pragma once

#include "sinks/database/target_database.h"
#include "sinks/tables/added_columns.h"

/* The key of a note about the table's scope, for the caller to free. */
char *scope_note_key(const char *kind, const struct table *table);

/* Appends a condition on the target's rows. It is false if the target lacks an added column. */
bool scope_render(const struct target_database *target_db, const struct target *target,
                  const cJSON *scope, struct buffer *out, struct error *err);
