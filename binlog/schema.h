/* schema.h: follows DDL, and any other statement that the binlog holds as text.
 *
 * schema_prepare checks that the statement can be followed, and works out the new definition.
 * schema_apply then updates the table registry through effects.h, loads any definition that is
 * still missing, and adds a schema change event for each captured table that is affected. */
#pragma once

#include "binlog/effects.h"
#include "binlog/history.h"

/* Outside row format, statements about temporary tables are logged like any others. These two track
 * which session's temporary table hides a real one, and recognise statements about it. */
void schema_note_temporary(struct table_registry *registry, const struct logged_sql *sql,
                           struct batch *batch);
bool schema_is_about_temporary(const struct table_registry *registry, const struct logged_sql *sql);

bool schema_touches_deferred(const struct table_registry *registry,
                             const struct statement *statement);
/* Whether the statement is DML that was logged as text. That changes no definition, so
 * schema_follow_write is all that it needs. */
bool schema_only_writes(const struct table_registry *registry, const struct statement *statement);
bool schema_follow_write(const struct ddl_context *dml, struct error *err);

/* The first step for any other statement. It fills in the rest of the context, and changes neither
 * the table registry nor the batch. */
bool schema_prepare(struct ddl_context *ddl, struct error *err);

/* `after` is where the statement's event ends. Even on failure, the statement has been applied. */
bool schema_apply(struct ddl_context *ddl, struct history *history, const struct position *after,
                  struct error *err);
