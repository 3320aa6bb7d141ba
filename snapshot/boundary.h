/* boundary.h: connections that all see the data as it was at one binlog position. */
#pragma once

#include "cdc/mysql/source.h"

struct boundary {
    struct position position;
    int64_t time_ms;
    int64_t lock_us; /* how long writers were held off to take it */
    struct connection **views;
    size_t view_count;
    bool is_table_lock; /* the one connection holds a read lock instead of a view */
};

/* Proves the privileges that boundary_take needs, without locking anything. */
bool boundary_check_privileges(struct source *source, struct error *err);

/* Opens the views under a brief global read lock, trying for at most `wait_s`. */
bool boundary_take(struct boundary *boundary, struct source *source, size_t view_count,
                   int64_t wait_s, struct error *err);

/* For a table that has no read view: holds its writers off until the boundary is released.
 * *gone is set instead if the table no longer exists. */
bool boundary_lock_table(struct boundary *boundary, struct source *source,
                         const struct tracked *tracked, int64_t wait_s, bool *gone,
                         struct error *err);

/* Needed after taking or locking, even if that failed. */
void boundary_release(struct boundary *boundary);
