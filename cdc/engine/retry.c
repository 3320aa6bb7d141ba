#include "cdc/engine/retry.h"

#include "common/config/source_kind.h"

#include <assert.h>

enum { FIRST_DELAY_MS = 250, MOST_DOUBLINGS = 30, ATTEMPTS_WITH_AN_END = 8 };

/* A new job that cannot connect has most likely been given a wrong address. */
static int64_t most_attempts(const struct job *job, bool is_established)
{
    if (job->retry.max_attempts)
        return job->retry.max_attempts;
    return !is_established ? 1 : job_has_end(job) ? ATTEMPTS_WITH_AN_END : INT64_MAX;
}

struct retry_decision retry_decide(const struct job *job, struct retry_input input)
{
    assert(input.failures > 0);
    if (!job_source_kind(job)->can_resume && input.has_started && !job_can_repeat(job))
        return (struct retry_decision){.verdict = RETRY_WOULD_REPEAT};
    if (input.failures >= most_attempts(job, input.is_established))
        return (struct retry_decision){.verdict = RETRY_EXHAUSTED};
    int64_t delay_ms = (int64_t)FIRST_DELAY_MS
                       << (input.failures < MOST_DOUBLINGS ? input.failures - 1 : MOST_DOUBLINGS);
    int64_t most_ms = job->retry.max_delay_ms;
    return (struct retry_decision){RETRY_AFTER_DELAY, delay_ms < most_ms ? delay_ms : most_ms};
}
