/* crew.h: keeps a worker's processes in line with its folder and with the group's plan.
 *
 * Invariant: a job starts only on a confirmed ticket, and ranks by the broker's time of that. Any
 * successor's ticket is later on the board, so no job can take over from its successor. */
#pragma once

#include "cdc/cluster/seat.h"
#include "cli/worker/charge.h"

/* Set the first three members, and zero the rest. */
struct crew {
    struct seat *seat;
    const char *state_root;
    const struct strings *overrides; /* for every job, as KEY=VALUE */
    struct map charges;              /* by name */
    struct strings faults;           /* of the files that cannot be run */
    int64_t next_starts_ms, next_look_ms;
};

/* Adds, restarts and removes jobs to match it. One whose file has gone bad is left as it is. */
void crew_adopt(struct crew *crew, const struct folder *folder);
/* Call it often. */
void crew_tend(struct crew *crew);
bool crew_has_jobs(const struct crew *crew);
void crew_free(struct crew *crew);
