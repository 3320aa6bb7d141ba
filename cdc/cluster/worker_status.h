/* worker_status.h: a worker and its jobs at one moment, for any thread to report on. */
#pragma once

#include "cdc/cluster/supervisor.h"
#include "cdc/monitor/report.h"

/* What the worker knows of one of its jobs. */
struct job_status {
    char *name, *directory;
    enum managed_state state;
    uint64_t restarts;
    char *last_error; /* or NULL */
};

struct worker_status {
    char *group, *worker;
    bool is_ready, is_leader;
    size_t workers;
    struct strings bad_files, differences;
    struct job_status *job_statuses; /* in the order of their names */
    size_t count;
};

struct worker_status *worker_status_take(const struct supervisor *supervisor);
void worker_status_free(struct worker_status *worker_status); /* takes NULL */
/* NULL if the worker has no such job. */
const struct job_status *worker_status_find(const struct worker_status *worker_status,
                                            const char *name);

/* Opens a report on the job's directory, and adds what only the worker knows. Close it
 * afterwards. */
void worker_status_report(const struct worker_status *worker_status,
                          const struct job_status *job_status, struct report *report);
/* Unless it `is_whole`, each job is without its lists of tables, dirty records and pools. */
cJSON *worker_status_to_json(const struct worker_status *worker_status, bool is_whole);
