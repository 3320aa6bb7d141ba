/* intake.c: chooses the next batch: the source's, or held changes of a table that is thawing. */
#include "cdc/pipeline/run.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/number.h"

/* Of this many batches, the source gets one while a hold empties. So the hold gains on it. */
enum { TURNS = 3 };

static bool commit_and_wait(void *run, struct error *err)
{
    return run_commit(run, true, err);
}

static bool take_released(struct run *run, struct batch **taken, struct error *err)
{
    struct thaw_context context = {run->attempt->cancel, &run->attempt->quality.accounting,
                                   commit_and_wait, run};
    struct batch *batch = queue_take_spare(run->attempt->queue);
    enum release release = freezer_release(&run->attempt->freezer, batch, &context, err);
    run->must_restart |= release == RELEASE_THAWED;
    if (release == RELEASE_BATCH || release == RELEASE_THAWED)
        *taken = batch;
    else
        queue_recycle(run->attempt->queue, batch);
    return release != RELEASE_FAILED;
}

static void announce_wait(struct run *run)
{
    struct pipeline *pipeline = run->pipeline;
    struct status *status = &run->written.status;
    error_set(&status->last_error, ERROR_FATAL,
              "the job is waiting, since the changes held for frozen tables have reached "
              "freeze.maxBytes, which is %s. Thaw a pool with --deliver or --resnapshot, or start "
              "the job with a higher limit",
              group_digits((uint64_t)pipeline->job->freeze.most_bytes).text);
    status->lag_ms = LAG_UNKNOWN;
    run->has_announced_wait = run->has_news = run->has_substance = true;
    log_warning("%s", status->last_error.message);
    dispatcher_alert(pipeline->dispatcher, alert_new("full", status->last_error.message));
}

/* Lets the batch that waits go on if there is room for it. */
static bool admit(struct run *run, struct batch **batch, struct error *err)
{
    struct freezer *freezer = &run->attempt->freezer;
    bool may_gain = !run->has_announced_wait || freezer_is_thawing(freezer);
    if (may_gain && freezer_lacks_room(freezer, run->waiting) && !run_commit(run, true, err))
        return false;
    if (!freezer_lacks_room(freezer, run->waiting)) {
        *batch = run->waiting;
        run->waiting = NULL;
        run->has_announced_wait = false;
        run->written.status.last_error.message[0] = '\0';
    }
    return true;
}

static bool take_from_source(struct run *run, int64_t deadline_us, struct batch **batch,
                             bool *ended, struct error *err)
{
    if (!run->waiting)
        run->waiting = queue_pop(run->attempt->queue, deadline_us, ended);
    return !run->waiting || admit(run, batch, err);
}

bool intake_take(struct run *run, int64_t deadline_us, struct batch **batch, bool *ended,
                 struct error *err)
{
    struct pipeline *pipeline = run->pipeline;
    const struct freezer *freezer = &run->attempt->freezer;
    *batch = NULL;
    /* A job with an end empties its holds first, so that it cannot finish before them. */
    bool is_sources_turn =
        !job_has_end(pipeline->job) && !run->waiting && ++run->turns % TURNS == 0;
    if (is_sources_turn && !take_from_source(run, 0, batch, ended, err))
        return false;
    if (!*batch && !*ended && freezer_may_release(freezer) && !take_released(run, batch, err))
        return false;
    if (*batch || *ended)
        return true;
    if (!take_from_source(run, deadline_us, batch, ended, err))
        return false;
    if (run->waiting && !run->has_announced_wait)
        announce_wait(run);
    if (run->waiting)
        cancel_sleep(run->attempt->cancel, (deadline_us - clock_steady_us()) / 1000 + 1, err);
    return true;
}
