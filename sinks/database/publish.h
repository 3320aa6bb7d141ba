/* publish.h: puts staging tables in the place of the real ones, all at once.
 *
 * They trade names if they can. Foreign keys, triggers, views and grants would stay with the old
 * table, so if any has such, every table's rows are replaced in one transaction instead. */
#pragma once

#include "sinks/database/target_database.h"

/* Where rows will be moved rather than names, gives the real tables the staging tables' new
 * columns. That may commit by itself. */
bool publish_add_columns(struct target_database *target_db, struct target_connection *conn,
                         const struct map *targets, struct error *err);

/* Publishes the map's targets, in a transaction that the caller has begun. It is safe to repeat. */
bool publish_swap(struct target_database *target_db, struct target_connection *conn,
                  const struct map *targets, struct error *err);
/* Drops their staging tables, and the old ones that a swap has left. */
bool publish_tidy(struct target_database *target_db, const struct map *targets, struct error *err);
