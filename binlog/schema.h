/* schema.h: applies a logged statement's effects to the roster, and tells the sink of them. */
#pragma once

#include "binlog/logged_sql.h"

/* Whether it concerns any captured table. Fails if it writes rows that the binlog does not hold. */
bool schema_judge(const struct source *source, const struct statement *statement, bool *concerns,
                  struct error *err);

/* Leaves the tables that it reshapes without a definition. The batch must hold no changes yet. */
void schema_apply(struct source *source, const struct logged_sql *sql, const struct origin *origin,
                  struct batch *batch);
