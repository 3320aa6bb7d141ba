/* boundary.h: opens connections that all see the data as it was at one binlog position.
 *
 * That position is the *boundary* between the snapshot and the binlog: every transaction before it
 * is in the copy, and every later one comes from the tail. Each connection holds a *view*, which is
 * an InnoDB consistent read view. With the global lock, the steps are:
 *
 * 1. Wait until no long statement is running (quiet.h).
 * 2. FLUSH TABLES WITH READ LOCK. If that takes over a second, back off and start again.
 * 3. START TRANSACTION WITH CONSISTENT SNAPSHOT on each connection.
 * 4. Read the binlog position, and unlock.
 *
 * A user who may not take that lock takes LOCK TABLES instead, or no lock (locking.h). A table
 * outside InnoDB has no view, and stays locked while it is copied. */
#pragma once

#include "snapshot/locking.h"

struct boundary {
    struct position position;
    struct gtids gtids; /* known only if the global lock was taken */
    int64_t time_ms;
    int64_t lock_us; /* how long writers were held off to take it */
    struct connection **views;
    size_t view_count;
    bool is_table_lock; /* the one connection holds a read lock instead of a view */
    bool is_void;       /* a table to lock no longer exists, so nothing was taken */
};

/* Opens the views under a brief lock. If only tables are locked, the boundary holds only for those
 * whose ids are the keys of `tables`. */
bool boundary_take(struct boundary *boundary, struct source *source, struct locking *locking,
                   const struct map *tables, size_t view_count, struct error *err);
/* For a table that has no read view: holds its writers off until the boundary is released. */
bool boundary_lock_table(struct boundary *boundary, struct source *source, struct locking *locking,
                         const struct table *table, struct error *err);
/* Call it after either function above, even if that failed. */
void boundary_release(struct boundary *boundary);
