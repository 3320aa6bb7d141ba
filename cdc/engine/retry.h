/* retry.h: decides whether a job tries again after a transient failure, and how long it waits. */
#pragma once

#include "common/config/job.h"

struct retry_input {
    int64_t failures;    /* in a row, including the one to decide on; at least 1 */
    bool is_established; /* the job's settings are known to have worked, now or in an earlier run */
    bool has_started;    /* this process may have written rows to the sink */
};

struct retry_decision {
    enum retry_verdict {
        RETRY_AFTER_DELAY,
        RETRY_EXHAUSTED,   /* the job has used all its attempts */
        RETRY_WOULD_REPEAT /* the source cannot resume, and the sink would get its rows twice */
    } verdict;
    int64_t delay_ms; /* for RETRY_AFTER_DELAY */
};

struct retry_decision retry_decide(const struct job *job, struct retry_input input);
