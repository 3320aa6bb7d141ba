/* managed_job.h: one of a worker's jobs, and the process that runs it. */
#pragma once

#include "cdc/cluster/job_folder.h"
#include "cdc/cluster/subprocess.h"
#include "cdc/tasks/relay.h"
#include "common/base/log.h"

enum managed_state {
    MANAGED_UNASSIGNED, /* it is another worker's, or nobody's */
    MANAGED_WAITING,    /* for a back-off, its last worker, or a read barrier */
    MANAGED_RUNNING,
    MANAGED_STOPPING,
    MANAGED_HALTED, /* until a SIGHUP or a request */
};

struct managed_job {
    char *name, *path, *directory;
    uint64_t content_hash;
    char digest[sizeof((struct job_file){0}.digest)];
    bool is_listed;    /* among the files in the worker's member info */
    bool has_bad_file; /* so it is listed only while its process lasts */

    enum managed_state state;
    uint64_t barrier;         /* to pass before it starts; or 0 */
    int64_t since_ms, due_ms; /* when its process started; when to start or kill one */
    uint64_t failures, restarts;
    struct error last_error; /* of its last process, if the message is not empty */
    bool is_pinned, is_over_limit;

    pid_t pid; /* or 0 */
    struct relay log;
    bool has_closed_log;
};

struct managed_job *managed_job_new(const char *name, const char *state_root);
void managed_job_free(void *managed); /* which kills its process */

/* Each override is KEY=VALUE. If the process cannot start, the job backs off as after a failure. */
void managed_job_start(struct managed_job *managed, const struct strings *overrides, int64_t epoch);
/* Sends SIGTERM to a running job, which is MANAGED_WAITING once its process has ended. */
void managed_job_stop(struct managed_job *managed);
/* Whether the job's state directory has a record whose key starts with the prefix. */
bool managed_job_has_record(const struct managed_job *managed, const char *prefix);
/* Lets a job that is halted, or is backing off, start at once. */
void managed_job_retry_now(struct managed_job *managed);
/* Relays the job's log if its pipe `is_readable`, and notices when its process has ended. */
void managed_job_poll(struct managed_job *managed, bool is_readable);

/* Appends the options that name the job and its directory; with `overrides`, its file and settings
 * too. */
void managed_job_add_words(const struct managed_job *managed, const struct strings *overrides,
                           struct strings *words);
/* Logs a line of a child's JSON log under the job's name, which may be NULL. An error is also kept
 * in `last_error`. */
void child_log_pass_on(const char *job, const char *line, struct error *last_error);
