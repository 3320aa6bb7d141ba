/* boundary.h: connections that all see the data as it was at one binlog position. */
#pragma once

#include "snapshot/locking.h"

struct boundary {
    struct position position;
    struct gtids gtids; /* known only where the lock proves them */
    int64_t time_ms;
    int64_t lock_us; /* how long writers were held off to take it */
    struct connection **views;
    size_t view_count;
    bool is_table_lock; /* the one connection holds a read lock instead of a view */
    bool is_void;       /* a table to lock no longer exists, so nothing was taken */
};

/* Opens the views under a brief lock. If that is of the tables alone, the boundary holds only for
 * those whose ids are the map's keys. */
bool boundary_take(struct boundary *boundary, struct source *source, struct locking *locking,
                   const struct map *tables, size_t view_count, struct error *err);
/* For a table that has no read view: holds its writers off until the boundary is released. */
bool boundary_lock_table(struct boundary *boundary, struct source *source, struct locking *locking,
                         const struct table *table, struct error *err);
/* Needed after taking or locking, even if that failed. */
void boundary_release(struct boundary *boundary);
