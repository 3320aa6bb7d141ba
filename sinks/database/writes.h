/* writes.h: finds the tables that the body of a trigger or an event writes.
 *
 * It reads both MySQL's and PostgreSQL's SQL. It sees the table that follows INSERT, REPLACE,
 * MERGE, UPDATE, DELETE FROM and TRUNCATE, and so misses what a called routine or dynamic SQL
 * writes.
 */
#pragma once

#include "common/base/memory.h"

/* Adds each table once, as db.name. One that the body names without a database is in `db`. */
void writes_list(const char *body, const char *db, bool is_postgresql, struct strings *labels);
