/* managed_job.h: one of a worker's jobs, and the process that runs it. */
#pragma once

#include "cdc/cluster/job_folder.h"
#include "cdc/cluster/subprocess.h"
#include "cdc/tasks/relay.h"
#include "common/base/log.h"

enum managed_state {
    MANAGED_UNASSIGNED, /* it is another worker's, or nobody's */
    MANAGED_WAITING,    /* for its time, for its last worker to let go, or for a ticket */
    MANAGED_RUNNING,
    MANAGED_STOPPING,
    MANAGED_HALTED, /* until a person has seen to it */
};

struct managed_job {
    char *name, *path, *directory;
    uint64_t content_hash;
    char digest[sizeof((struct job_file){0}.digest)];
    bool is_listed;    /* on the worker's member info */
    bool has_bad_file; /* its file has gone bad, so it is listed only while its process lasts */

    enum managed_state state;
    uint64_t barrier;         /* for a start; or 0 */
    int64_t since_ms, due_ms; /* of its process; and when to start or kill one */
    uint64_t failures, restarts;
    struct error last_error; /* of its last process, if the message is not empty */
    bool is_pinned, is_over_limit;

    pid_t pid; /* or 0 */
    struct relay log;
    bool has_closed_log;
};

struct managed_job *managed_job_new(const char *name, const char *state_root);
void managed_job_free(void *managed); /* which kills its process */

/* `overrides` are texts such as KEY=VALUE. A failure counts like one of the job. */
void managed_job_start(struct managed_job *managed, const struct strings *overrides, int64_t epoch);
/* Leaves it waiting, once any process has ended. */
void managed_job_stop(struct managed_job *managed);
/* In its directory, by what its key starts with. */
bool managed_job_has_record(const struct managed_job *managed, const char *prefix);
/* Has one that is halted, or is backing off, start at once. */
void managed_job_retry_now(struct managed_job *managed);
/* Passes its log on if that `has_news`, and notices its end. */
void managed_job_poll(struct managed_job *managed, bool is_readable);

/* Adds what names the job and its directory to a command; with `overrides`, its settings too. */
void managed_job_add_words(const struct managed_job *managed, const struct strings *overrides,
                           struct strings *words);
/* Logs a line of a child's JSON log as the job's, which may be NULL, and keeps it if it is an
 * error. */
void child_log_pass_on(const char *job, const char *line, struct error *last_error);
