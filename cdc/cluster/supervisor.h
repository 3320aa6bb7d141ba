/* supervisor.h: keeps a worker's processes in line with its folder and with the group's assignment.
 *
 * Invariant: a job starts only after a read barrier (member.h), and its epoch is the broker's
 * timestamp of that barrier's message. The barrier of any later owner comes later on the control
 * topic, so an old owner can never fence a new one. */
#pragma once

#include "cdc/cluster/managed_job.h"
#include "cdc/cluster/member.h"

struct supervisor {
    struct member *self;
    const char *state_root;
    const struct strings *overrides; /* for every job, as KEY=VALUE */
    struct map managed_jobs;         /* by name */
    struct strings bad_files;        /* why each of them cannot be run */
    int64_t next_starts_ms, next_pin_check_ms;
};

/* Adds, restarts and removes jobs to match the folder. A job whose file has gone bad runs on. */
void supervisor_adopt(struct supervisor *supervisor, const struct job_folder *folder);
/* Starts and stops jobs as the assignment requires. Call it at every tick. */
void supervisor_poll(struct supervisor *supervisor);
bool supervisor_has_jobs(const struct supervisor *supervisor);
void supervisor_free(struct supervisor *supervisor);
