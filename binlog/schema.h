/* schema.h: follows a logged statement: judges it, applies it, and reports the schema changes. */
#pragma once

#include "binlog/effects.h"
#include "binlog/history.h"

/* Outside row format, statements about temporary tables are logged like any others. */
void schema_note_temporary(struct table_registry *registry, const struct logged_sql *sql,
                           struct batch *batch);
bool schema_is_about_temporary(const struct table_registry *registry, const struct logged_sql *sql);

bool schema_touches_deferred(const struct table_registry *registry,
                             const struct statement *statement);
/* Whether it is DML that is logged as text. That changes no definition, and needs only this. */
bool schema_only_writes(const struct table_registry *registry, const struct statement *statement);
bool schema_follow_write(const struct ddl_context *dml, struct error *err);

/* For any other. `source`, `sql`, `origin` and `batch` must be set. Changes nothing yet. */
bool schema_prepare(struct ddl_context *ddl, struct error *err);

/* `after` is where the statement's event ends. Even on failure, the statement has been applied. */
bool schema_apply(struct ddl_context *ddl, struct history *history, const struct position *after,
                  struct error *err);
