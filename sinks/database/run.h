/* run.h: a run is the adjacent entries of a table batch that one statement can take. */
#pragma once

#include "sinks/database/transaction.h"

struct run {
    const struct table_batch *table_batch;
    const struct entry *const *entries;
    size_t count;
};

static inline struct run run_slice(const struct run *run, size_t first, size_t most)
{
    size_t left = run->count - first;
    return (struct run){run->table_batch, run->entries + first, left < most ? left : most};
}

/* Adds a DELETE of the run's keys. Returns the offset in `sql` at which its condition begins. */
size_t run_add_removal(const struct run *run, struct buffer *sql);
/* Whether it takes a second look if that DELETE finds fewer rows than it names. */
bool run_expects_rows(const struct run *run);
/* `cells` must have room for the run's rows, and is in use as long as the result. */
struct insertion run_insertion(const struct run *run, bool overwrites, struct cell *cells);
/* Adds a query that gives a row if any of the run's table meets the condition. */
void run_add_search(const struct run *run, const char *condition, struct buffer *sql);
