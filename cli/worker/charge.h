/* charge.h: one of a worker's jobs, and the process that runs it. */
#pragma once

#include "cdc/tasks/relay.h"
#include "cli/worker/folder.h"
#include "cli/worker/process.h"
#include "common/base/log.h"

enum standing {
    STANDING_AWAY,    /* it is another worker's, or nobody's */
    STANDING_WAITING, /* for its time, for its last worker to let go, or for a ticket */
    STANDING_RUNNING,
    STANDING_STOPPING,
    STANDING_HALTED, /* until a person has seen to it */
};

struct charge {
    char *name, *path, *directory;
    uint64_t content;
    char digest[sizeof((struct job_file){0}.digest)];
    bool is_listed; /* on the worker's card */
    bool is_spoilt; /* its file has gone bad, so it is listed only while its process lasts */

    enum standing standing;
    uint64_t ticket;          /* for a start; or 0 */
    int64_t since_ms, due_ms; /* of its process; and when to start or kill one */
    uint64_t failures, restarts;
    struct error last_error; /* of its last process, if the message is not empty */
    bool is_anchored, is_over_limit;

    pid_t pid; /* or 0 */
    struct relay log;
    bool has_closed_log;
};

struct charge *charge_new(const char *name, const char *state_root);
void charge_free(void *charge); /* which kills its process */

/* `overrides` are texts such as KEY=VALUE. A failure counts like one of the job. */
void charge_start(struct charge *charge, const struct strings *overrides, int64_t rank);
/* Leaves it waiting, once any process has ended. */
void charge_stop(struct charge *charge);
/* In its directory, by what its key starts with. */
bool charge_has_record(const struct charge *charge, const char *prefix);
/* Has one that is halted, or is backing off, start at once. */
void charge_revive(struct charge *charge);
/* Passes its log on if that `has_news`, and notices its end. */
void charge_tend(struct charge *charge, bool has_news);

/* Adds what names the job and its directory to a command; with `overrides`, its settings too. */
void charge_add_words(const struct charge *charge, const struct strings *overrides,
                      struct strings *words);
/* Logs a line of a child's JSON log as the job's, which may be NULL, and keeps it if it is an
 * error. */
void child_log_pass_on(const char *job, const char *line, struct error *last_error);
