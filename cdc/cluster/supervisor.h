/* supervisor.h: keeps a worker's processes in line with its folder and with the group's assignment.
 *
 * Invariant: a job starts only on a confirmed ticket, and ranks by the broker's time of that. Any
 * successor's ticket is later on the control topic, so no job can take over from its successor. */
#pragma once

#include "cdc/cluster/managed_job.h"
#include "cdc/cluster/member.h"

/* Set the first three members, and zero the rest. */
struct supervisor {
    struct member *self;
    const char *state_root;
    const struct strings *overrides; /* for every job, as KEY=VALUE */
    struct map managed_jobs;         /* by name */
    struct strings bad_files;        /* of the files that cannot be run */
    int64_t next_starts_ms, next_pin_check_ms;
};

/* Adds, restarts and removes jobs to match it. One whose file has gone bad is left as it is. */
void supervisor_adopt(struct supervisor *supervisor, const struct job_folder *folder);
/* Call it often. */
void supervisor_poll(struct supervisor *supervisor);
bool supervisor_has_jobs(const struct supervisor *supervisor);
void supervisor_free(struct supervisor *supervisor);
