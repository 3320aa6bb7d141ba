/* tombstones.h: statements with which the server deletes rows that only it can find. Each inserts
 * their tombstones, with a version that was given out beforehand. So a repeat adds nothing, and no
 * later row is harmed. All return SQL for the caller to free. */
#pragma once

#include "sinks/clickhouse/catalog.h"

/* Deletes the rows that meet the condition, and are older than the version. */
char *ch_sql_delete_older(const struct ch_target *target, const char *condition, uint64_t version);

/* Deletes the rows of a scope that are older than `first_version`, if a newer one has their `key`,
 * which is a list of columns. */
char *ch_sql_delete_superseded(const struct ch_target *target, const char *key, const char *scope,
                               uint64_t first_version);

/* A row of a table without a key has the version with which it was inserted as its number. To
 * delete one, the job inserts a *marker*: a row with its values and the deleted flag, under a new
 * number. All markers of one insert have the same version, which is below their numbers. */
struct ch_markers {
    const struct strings *columns; /* that the markers have values for */
    uint64_t version;
    uint64_t tombstone_version;
    uint64_t least_row; /* a copy under way is to replace the rows with lower numbers */
};

/* Deletes, for each marker, the oldest row that has its values. */
char *ch_sql_delete_marked(const struct ch_target *target, const struct ch_markers *markers);
