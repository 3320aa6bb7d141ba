/* side_rows.h: a side file's rows as state records.
 *
 * A record is {"row": [...]}. Each value is null, or a string that starts with its type: i and an
 * integer, t and a text, or b and bytes in base64. */
#pragma once

#include "common/state/side_file.h"

/* Visits the replicated rows whose rowid is from `first` to `last`. */
bool side_rows_each(struct side_file *file, const struct side_table *table, int64_t first,
                    int64_t last, void (*visit)(void *context, int64_t id, sqlite3_stmt *row),
                    void *context, struct error *err);
/* The record for a row that is being visited, for the caller to free. NULL if it would be longer
 * than `most_bytes`. */
char *side_row_to_text(sqlite3_stmt *row, size_t most_bytes);

/* Inserts the row in a record, unless it is there already. It begins a transaction if need be, and
 * does not commit. */
bool side_row_insert(struct side_file *file, const struct side_table *table, const char *key,
                     const char *text, struct error *err);
