/* splitter.h: cuts what is left to copy of a table into chunks, one at a time, by its key.
 *
 * A large table with a single integer key is cut by arithmetic. Otherwise the server counts rows
 * off the index, since a table that has just been loaded can look empty in the statistics. */
#pragma once

#include <pthread.h>

#include "common/mysql/key.h"

struct splitter {
    pthread_mutex_t mutex;
    const struct table *table;
    uint64_t rows, chunk_rows;
    struct range *gaps; /* the ranges still to copy, in key order */
    size_t gap_count, next_gap;
    __int128 least, greatest, step; /* of an integer key; step is 0 until they are known */
};

/* `rows` is an estimate for the whole table. Call splitter_free even after a failure. */
bool splitter_init(struct splitter *splitter, struct connection *connection,
                   const struct table *table, const struct coverage *copied, uint64_t rows,
                   uint64_t chunk_rows, struct error *err);
void splitter_free(struct splitter *splitter);

/* Whether the table can be cut at all, and whether it is expected to need that. */
bool splitter_can_cut(const struct splitter *splitter);
bool splitter_expects_cuts(const struct splitter *splitter);

/* Thread-safe. Sets *found unless the table is used up. The caller frees the chunk. */
bool splitter_next(struct splitter *splitter, struct connection *view, struct range *chunk,
                   bool *found, struct error *err);
