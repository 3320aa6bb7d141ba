/* merge.h: makes a target table's rows equal to those of a staging table, in one transaction, so
 * that a reader sees either all the old rows or all the new.
 *
 * The table itself stays, with its indexes, views, grants and foreign keys. Where a unique index
 * matches rows by the source's key, only those that differ are written, and columns that the source
 * lacks keep their values. Other tables have all their rows replaced. */
#pragma once

#include "sinks/database/target_database.h"

struct merge {
    const struct target *target;
    const struct target *staging; /* made like the target; NULL if there are no new rows */
    const struct table *table;    /* says which columns are the source's, and which the key */
    const char *scope; /* a condition for the rows to delete if the staging table lacks them */
    bool replaces;     /* a row that differs is deleted and inserted, as sink.writeMode can ask */
};

/* Runs in a transaction that the caller has begun. */
bool merge_run(const struct merge *merge, struct target_connection *conn, struct error *err);

/* Copies all rows into another table, with those of the source's columns that both have. */
bool merge_copy(const struct target *from, const struct target *to, const struct table *table,
                struct target_connection *conn, struct error *err);
