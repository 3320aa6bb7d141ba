/* splitter.h: cuts what is left to copy of a table into chunks, one at a time, by its key.
 *
 * The server counts each chunk's rows off the index, which reads them a second time. A large table
 * with a single integer key is cut by arithmetic instead, wherever the server's estimate for the
 * range agrees. A table that has just been loaded can look empty in the statistics, and is counted.
 */
#pragma once

#include <pthread.h>

#include "common/mysql/key.h"

struct splitter {
    pthread_mutex_t mutex;
    const struct table *table;
    struct key_order order; /* of the chunks, and of the rows in each */
    uint64_t rows, chunk_rows;
    struct range *gaps; /* the ranges still to copy, in key order */
    size_t gap_count, next_gap;

    /* These are for an integer key. */
    __int128 least, greatest;
    __int128 step;         /* the width of a chunk; 0 until the keys are measured */
    uint64_t guesses_left; /* bounds the empty chunks, if an engine's estimates mean nothing */
};

/* The chunks are in the order of `copied`. `rows` is an estimate for the whole table. Call
 * splitter_free even after a failure. */
bool splitter_init(struct splitter *splitter, struct connection *connection,
                   const struct table *table, const struct coverage *copied, uint64_t rows,
                   uint64_t chunk_rows, struct error *err);
void splitter_free(struct splitter *splitter);

/* Whether the table can be cut, and is expected to need that. */
bool splitter_expects_cuts(const struct splitter *splitter);

/* Thread-safe. Sets *found unless the table is used up. The caller frees the chunk. */
bool splitter_next(struct splitter *splitter, struct connection *view, struct range *chunk,
                   bool *found, struct error *err);
