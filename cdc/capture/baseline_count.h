/* baseline_count.h: counts the rows of guarded tables at the source, for the guard rules that
 * cannot be judged from changes alone. */
#pragma once

#include "cdc/capture/capture.h"
#include "cdc/guard/evaluator.h"
#include "cdc/pools/pools.h"

struct baseline_count {
    struct capture *capture;
    struct guard_evaluator *evaluator;
    const struct map *listing;
    bool begins_copy; /* the job is new or starts afresh, so every table is copied */
    const struct pools *exempt_pools; /* the tables of its thawing pools are not judged; or NULL */
    bool has_baseline;                /* the watches have the row counts of a finished snapshot */
    struct trip_alerts reports;
    struct connection *reader; /* the session that counts rows; leave it NULL */
};

/* Gives each guarded table its watch. Before a copy, it also judges the whole table by its
 * guards. */
bool baseline_count_take(struct baseline_count *baseline, struct error *err);
