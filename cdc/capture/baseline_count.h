/* baseline_count.h: counts guarded tables at the source, where the changes alone cannot tell
 * enough. */
#pragma once

#include "cdc/capture/capture.h"
#include "cdc/freeze/pools.h"
#include "cdc/guard/evaluator.h"

struct baseline_count {
    struct capture *capture;
    struct guard_evaluator *evaluator;
    const struct map *listing;
    bool begins_copy;             /* of every table: the job is new, or starts afresh */
    const struct pools *excusing; /* the tables of those that thaw are not judged; or NULL */
    bool has_baseline;            /* the watches have the row counts of a finished snapshot */
    struct reports reports;
    struct connection *reader; /* the session that counts rows; leave it NULL */
};

/* Gives each guarded table its watch. Before a copy, it holds the table as a whole to its guards.
 */
bool baseline_count_take(struct baseline_count *baseline, struct error *err);
