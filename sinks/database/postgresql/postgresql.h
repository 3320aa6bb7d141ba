/* postgresql.h: what the parts of the PostgreSQL driver share. Each is the operation of its name.
 *
 * rows.h has the form of a row's values. */
#pragma once

#include "sinks/database/driver.h"

/* values.c */
void pg_add_name(struct buffer *sql, const char *name);
/* The name of a source's column in the target. */
void pg_add_column_name(struct buffer *sql, const char *name);
void pg_add_text(struct buffer *sql, const char *text, size_t length);
const char *pg_add_value(struct buffer *out, const struct pairing *pairing,
                         const struct rendered *rendered, bool as_literal);
void pg_add_match(struct buffer *sql, const struct target_column *target_column,
                  const char *literal);
void pg_add_difference(struct buffer *sql, const struct target_column *target_column, const char *a,
                       const char *b);
void pg_add_selection(struct buffer *sql, const struct target_column *target_column);
void pg_add_upsert(struct buffer *sql, const struct target *target, const struct pairing *pairings,
                   size_t key_count, size_t count);

/* catalog.c */
bool pg_describe(struct target_connection *conn, const char *id, struct description *description,
                 struct error *err);
bool pg_has_home(struct target_connection *conn, const char *db, bool *answer, struct error *err);
bool pg_has_dependents(struct target_connection *conn, const char *db, const char *name,
                       bool *answer, struct error *err);

/* inspect.c */
bool pg_inspect(struct target_connection *conn, const struct target *target,
                struct inspection *inspection, struct error *err);
void pg_add_absence(struct buffer *sql, const struct target *target, const struct pairing *pairings,
                    size_t key_count, size_t count);
void pg_add_lacking(struct buffer *sql, const struct insertion *insertion, const char *absence);

/* ddl.c */
bool pg_add_type(struct target_connection *conn, struct buffer *sql, const struct table *table,
                 const struct column *column, struct error *err);
bool pg_add_layout(struct target_connection *conn, struct buffer *sql, const struct table *table,
                   struct error *err);
/* The clauses of ALTER TABLE for an ALTER_RETYPE. */
void pg_add_retyping(struct buffer *sql, const struct edit *edit);
bool pg_alter(struct target_connection *conn, const struct target *target, const struct edit *edit,
              struct error *err);
bool pg_rename_columns(struct target_connection *conn, const struct target *target,
                       const struct renaming *renamings, size_t count, struct error *err);
bool pg_rename_tables(struct target_connection *conn, const struct renaming *renamings,
                      size_t count, struct error *err);
