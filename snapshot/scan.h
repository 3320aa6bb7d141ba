/* scan.h: copies tables as of one boundary, on all of its connections at once. */
#pragma once

#include "snapshot/boundary.h"

struct scan_target {
    struct tracked *tracked; /* with a definition */
    uint64_t rows;           /* an estimate */
};

struct scan_plan {
    const struct scan_target *targets;
    size_t target_count;
    uint64_t chunk_rows;
    struct scan_progress *progress; /* added to as rows are queued */

    /* Says whether DDL has touched the table since the boundary. Calls never overlap. */
    bool (*touched)(void *context, const struct tracked *tracked, const struct position *since,
                    bool *touched, struct error *err);
    void *context;
};

/* A table that DDL has got to first is left unfinished, for a later boundary. A failure cancels
 * the source, to stop the other channels. */
bool scan_run(struct source *source, const struct boundary *boundary, const struct scan_plan *plan,
              struct error *err);
