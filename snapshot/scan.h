/* scan.h: copies tables as of one boundary, on all of its connections at once.
 *
 * A table is left unfinished, for a later boundary, if DDL has got to it first or is waiting for
 * it, or if the views have been open for long enough. */
#pragma once

#include "snapshot/boundary.h"

struct scan_target {
    struct table_state *table_state; /* with a definition */
    uint64_t rows;                   /* an estimate */
};

struct scan_plan {
    const struct scan_target *targets;
    size_t target_count;
    uint64_t chunk_rows;
    int64_t view_s;
    bool marks_ends;                /* the first and last rows, of each table and of all */
    struct scan_progress *progress; /* added to as rows are queued */
    /* Says whether DDL has touched the table since the boundary. Calls never overlap. */
    bool (*touched)(void *context, const struct table_state *table_state,
                    const struct position *since, bool *touched, struct error *err);
    void *context;
};

/* Until it is finished, the scan has the source and the targets to itself. A
 * failure cancels the source. */
struct scan *scan_start(struct source *source, const struct boundary *boundary,
                        const struct scan_plan *plan);
/* Set once scan_finish would not block. */
const atomic_bool *scan_has_ended(const struct scan *scan);
/* Ends it as soon as that wastes no work. */
void scan_wind_down(struct scan *scan);
/* Waits for its end, and frees it. */
bool scan_finish(struct scan *scan, struct error *err);
