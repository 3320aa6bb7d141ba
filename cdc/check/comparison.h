/* comparison.h: compares each target table with the source tables whose rows go there.
 *
 * The source's rows are routed as a job would route them. Each row of either side is then reduced
 * to its key and a hash, from which row_diff.h finds the keys that differ. */
#pragma once

#include "cdc/capture/table_plan.h"
#include "cdc/check/row_diff.h"

struct comparison {
    size_t number;
    const struct planned_table **sources;
    size_t source_count;
    struct digester *digester;
    uint64_t rows, differences, in_flight;
    char *unreadable; /* why its rows could not be compared, or NULL */
    bool is_changing; /* DDL in flight may be why it is unreadable */
};

/* The comparison of every target table. It borrows all but the connection and the map. */
struct comparisons {
    const struct job *job;
    struct table_reader *target;
    struct source *source;
    struct router *router;
    const struct map *listing;
    const struct map *skipped; /* the ids of routed tables to leave out */
    struct row_diff *row_diff;
    struct connection *read_connection;
    struct map by_target;  /* a routed table's id to its comparison */
    bool has_target_error; /* while marking changes as in flight */
    struct error target_error;
};

/* `registry` is the job's own, which tells what the job has yet to copy. */
bool comparisons_run(struct comparisons *all, const struct table_plan *table_plan,
                     const struct table_registry *registry, struct error *err);
/* Counts any difference in a row that the batch changes as in flight instead. */
void comparisons_mark_in_flight(void *comparisons, const struct routed_batch *routed);
/* The same for all rows that these source tables, given by their ids, go with. */
void comparisons_mark_unlogged(struct comparisons *all, const struct map *ids);
bool comparison_has_failed(const struct comparison *comparison);
bool comparisons_have_failed(const struct comparisons *all);
void comparisons_free(struct comparisons *all);
