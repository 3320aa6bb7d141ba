#include "cdc/pipeline/pipeline.h"

#include "cdc/pipeline/run.h"
#include "cdc/route/marks.h"
#include "common/base/clock.h"
#include "common/base/log.h"

enum {
    COMMIT_INTERVAL_US = 500000,
    ECHO_INTERVAL_US = 30000000,
    TICK_US = 200000,
    ANSWER_TICK_US = 1000,
    DRAIN_LIMIT_US = 2000000
};

/* A fault that has cut the batch in hand. The job stops once the changes before it are committed.
 */
struct stop {
    bool is_due;
    struct error cause;
};

void run_hint_commit(struct run *run, enum commit_hint hint)
{
    if (hint > run->commit_hint)
        run->commit_hint = hint;
}

bool run_commit(struct run *run, bool waits, struct error *err)
{
    run->commit_due_us = clock_steady_us() + COMMIT_INTERVAL_US;
    run->has_news = run->has_substance = run->has_hidden_changes = false;
    run->was_caught_up = !run->written.status.lag_ms;
    run->commit_hint = HINT_NONE;
    return (run->pipeline->sink->defers_answers
                ? pending_offer(run, waits, err)
                : run_checkpoint(run, run->is_closing, waits, err)) &&
           (!waits || freezer_settle(&run->attempt->freezer, err));
}

static bool close_run(struct run *run, struct error *err)
{
    run->is_closing = true;
    return run->has_closed = run_commit(run, true, err);
}

/* Commits all before the cause. Returns false. */
static bool halt(struct run *run, const struct error *cause, struct error *err)
{
    if (close_run(run, err))
        *err = *cause;
    return false;
}

static void note_lag(struct run *run, int64_t source_time_ms)
{
    if (source_time_ms == LAG_UNCHANGED)
        return;
    int64_t lag_ms = source_time_ms == LAG_CAUGHT_UP ? 0 : clock_wall_ms() - source_time_ms;
    lag_ms = lag_ms < 0 ? 0 : lag_ms; /* the two clocks may differ */
    run->written.status.position_ms = (uint64_t)(clock_wall_ms() - lag_ms);
    run->has_news |= lag_ms != run->written.status.lag_ms;
    run->has_substance |= !lag_ms && !run->was_caught_up;
    run->written.status.lag_ms = lag_ms;
}

static void note_news(struct run *run, const struct batch *batch)
{
    static const enum phase phases[] = {[ACTIVITY_SNAPSHOT] = PHASE_SNAPSHOT,
                                        [ACTIVITY_STREAMING] = PHASE_STREAMING,
                                        [ACTIVITY_FINISHED] = PHASE_FINISHED};
    if (batch->has_retention)
        run->written.status.retention = batch->retention;
    if (batch->activity)
        run->written.status.phase = phases[batch->activity];
    run->written.status.finished_once |= batch->activity == ACTIVITY_FINISHED;
    if (run->written.status.phase == PHASE_STREAMING)
        note_lag(run, batch->source_time_ms);
    else if (batch->count && batch->changes->op == OP_READ)
        run->written.status.position_ms = (uint64_t)batch->changes->origin->time_ms;
    run->has_substance |= batch->count || batch->records || batch->activity || batch->has_retention;
    run->has_news |= run->has_substance || batch->has_resume_offset;
}

/* Commits as soon as the job has caught up. If that is too often, batches fill and it is not. */
static void hasten_commit(struct run *run, const struct routed_batch *routed)
{
    const struct batch *batch = routed->batch;
    run->has_hidden_changes |= routed->count && routed->changes->op != OP_READ;
    if (run->has_hidden_changes && !batch_is_full(batch) && !queue_has_backlog(run->attempt->queue))
        run->commit_due_us = 0;
}

static bool has_unsettled(const struct run *run)
{
    return run->open.first || run->offered;
}

/* A sink may act on a statement at once, so its guards cannot wait for the checkpoint. */
static bool screen_statements(struct run *run, struct routed_batch *routed, struct stop *stop,
                              struct error *err)
{
    const struct batch *batch = routed->batch;
    if (!run->pipeline->job->guards.count || !batch->count || change_is_row(batch->changes))
        return true;
    if (has_unsettled(run) && !run_commit(run, true, err))
        return false;
    stop->is_due |= !run_judge(run, routed, &stop->cause);
    accounting_undo(&run->attempt->quality.accounting);
    return true;
}

/* Whatever is not a row may change the budgets, which needs all before it to be on the row
 * accounting. */
static bool clear_way(struct run *run, const struct routed_batch *routed, struct error *err)
{
    struct sink *sink = run->pipeline->sink;
    const struct batch *batch = routed->batch;
    bool is_rows = batch->count && change_is_row(batch->changes);
    bool must_save = has_unsettled(run) && (batch->activity || (batch->count && !is_rows));
    return (!routed->count || must_save ||
            sink_before_write(sink,
                              &(struct batch){.changes = routed->changes, .count = routed->count},
                              &must_save, err)) &&
           (!must_save || run_commit(run, true, err)) &&
           quality_before_write(&run->attempt->quality, routed, err);
}

/* A job that is over its limit goes no further, and so neither ends its load nor finishes. Nor is
 * a load published that lacks a frozen table's rows. */
static bool begin_activity(struct run *run, struct batch *batch, struct stop *stop,
                           struct error *err)
{
    struct sink *sink = run->pipeline->sink;
    if (batch->activity && !quality_check(&run->attempt->quality, batch->activity, &stop->cause)) {
        stop->is_due = true;
        batch->activity = ACTIVITY_UNCHANGED;
    }
    return !sink->is_loading || batch->activity < ACTIVITY_STREAMING ||
           freezer_has_frozen_tables(&run->attempt->freezer) ||
           (run_commit(run, true, err) && sink->ops->end_load(sink, err));
}

/* For a sink that says at once what it rejects. */
static bool write_and_post(struct run *run, struct routed_batch *routed, struct stop *stop,
                           struct error *err)
{
    size_t next = 0;
    do {
        stop->is_due |= !run_judge(run, routed, &stop->cause);
        /* If half of the row at fault is written, none of this can commit. */
        if (routed->count < next) {
            *err = stop->cause;
            return false;
        }
        if (!run_feed(run, routed, &next, err))
            return false;
    } while (next < routed->count);
    return run_post(run, routed, err);
}

/* Takes the batch over. */
static bool deliver(struct run *run, struct batch *batch, struct error *err)
{
    struct pipeline *pipeline = run->pipeline;
    struct routed_batch *routed = routed_batch_new(batch);
    struct error refusal;
    struct stop stop;
    stop.is_due = false; /* the cause is a kilobyte, which need not be cleared for each batch */
    freezer_sort(&run->attempt->freezer, routed);
    bool ok = screen_statements(run, routed, &stop, err);
    if (ok &&
        !router_apply(run->attempt->router, routed, pipeline->job->sink.on_truncate, &refusal)) {
        stop.is_due = true;
        error_set(&stop.cause, ERROR_FATAL, "%s", refusal.message);
    }
    routed_batch_suit(routed, pipeline->sink);
    ok = ok && clear_way(run, routed, err) && begin_activity(run, batch, &stop, err);
    bool is_kept = ok && pipeline->sink->defers_answers && (batch->count || has_unsettled(run));
    ok = ok && (is_kept ? pending_add(run, routed, err) : write_and_post(run, routed, &stop, err));
    if (ok && pipeline->sink->has_state_store)
        hasten_commit(run, routed);
    if (ok)
        note_news(run, batch);
    enum commit_hint commit_hint = batch->barrier ? HINT_COMMIT_AND_WAIT : run->commit_hint;
    if (!is_kept)
        run_recycle(run, routed);
    if (ok && stop.is_due)
        return halt(run, &stop.cause, err);
    return ok && (!commit_hint || run_commit(run, commit_hint == HINT_COMMIT_AND_WAIT, err));
}

/* A sink whose commit moves the source's binlog on would otherwise never come to rest. */
static int64_t commit_due_us(const struct run *run)
{
    if (!run->has_news)
        return INT64_MAX;
    return run->commit_due_us +
           (run->pipeline->sink->echoes && !run->has_substance ? ECHO_INTERVAL_US : 0);
}

static bool step(struct run *run, bool *ended, struct error *err)
{
    struct pipeline *pipeline = run->pipeline;
    struct sink *sink = pipeline->sink;
    int64_t rest_ms = run->rested_ms - clock_steady_ms();
    if (rest_ms > 0) /* before taking a batch, so that it has all that comes meanwhile */
        cancel_sleep(run->attempt->cancel, rest_ms, &(struct error){0});
    int64_t deadline_us = clock_steady_us() + (run->offered ? ANSWER_TICK_US : TICK_US);
    if (commit_due_us(run) < deadline_us)
        deadline_us = commit_due_us(run);
    struct batch *batch;
    bool ok =
        intake_take(run, deadline_us, &batch, ended, err) &&
        (batch ? deliver(run, batch, err) : *ended || sink_idle(sink, &run->commit_hint, err));
    ok = ok && pending_poll(run, err);
    run->has_news |= run->has_committed && side_replication_has_news(pipeline->replication);
    if (ok && (clock_steady_us() >= commit_due_us(run) || run->commit_hint))
        ok = run_commit(run, false, err);
    pipeline->gauges.lag_ms = run->written.status.lag_ms;
    pipeline->gauges.stepped_ms = clock_steady_ms();
    pipeline->observe(pipeline->observer, &run->written.status, &run->written.resume_offset);
    return ok && checkpoint_writer_check(run->writer, err);
}

/* A slow sink need not take the whole queue first: each batch is complete in itself. */
static bool must_stop(struct run *run, struct error *err)
{
    if (run->must_restart)
        return !error_set(err, ERROR_CANCELLED, "stopped after a thaw");
    if (cancel_check(run->attempt->cancel, err))
        return false;
    if (!run->stop_due_us)
        run->stop_due_us = clock_steady_us() + DRAIN_LIMIT_US;
    /* The first batch records the job, and a limit would not hold for those after it. */
    return (pace_is_limited(&run->pipeline->pace) && run->has_committed) || run->waiting ||
           clock_steady_us() > run->stop_due_us;
}

void pipeline_close_sink(struct pipeline *pipeline)
{
    if (pipeline->sink)
        pipeline->sink->ops->close(pipeline->sink);
    pipeline->sink = NULL;
    pipeline->is_settled = false;
}

void pipeline_alert(struct pipeline *pipeline, cJSON *alert)
{
    log_warning("a guard has tripped: %s", json_get_string(alert, "message"));
    cJSON_DeleteItemFromObject(alert, "names");
    dispatcher_alert(pipeline->dispatcher, alert);
}

void pipeline_attempt_init(struct pipeline_attempt *attempt, struct pipeline *pipeline,
                           struct cancel *stop)
{
    *attempt = (struct pipeline_attempt){
        .pipeline = pipeline, .queue = queue_new(QUEUE_BYTES), .cancel = cancel_new(stop)};
    freezer_init(&attempt->freezer, pipeline->job, pipeline->dispatcher, pipeline->replication);
    queue_show(attempt->queue, &pipeline->gauges);
    queue_limit_changes(attempt->queue, pace_portion(&pipeline->pace));
}

bool pipeline_attempt_open_quality(struct pipeline_attempt *attempt, const struct map *records,
                                   bool fold_case, bool afresh, struct error *err)
{
    struct pipeline *pipeline = attempt->pipeline;
    struct quality *quality = &attempt->quality;
    *quality =
        (struct quality){.sampling = &pipeline->sampling, .replication = pipeline->replication};
    accounting_init(&quality->accounting, pipeline->job, fold_case, &attempt->freezer.frozen,
                    afresh ? (struct counts){0} : pipeline->status.counts);
    return quality_open(quality, records, pipeline->sequence, afresh, err);
}

void pipeline_attempt_free(struct pipeline_attempt *attempt)
{
    router_free(attempt->router);
    quality_close(&attempt->quality);
    freezer_close(&attempt->freezer);
    queue_free(attempt->queue);
    cancel_free(attempt->cancel);
}

/* The source may be blocked on a full queue, so the queue is emptied until the source closes it. */
static void abandon_source(struct pipeline_attempt *attempt)
{
    cancel_request(attempt->cancel);
    for (bool ended = false; !ended;) {
        struct batch *batch = queue_pop(attempt->queue, clock_steady_us() + TICK_US, &ended);
        if (batch)
            queue_recycle(attempt->queue, batch);
    }
}

struct pipeline_result pipeline_run(struct pipeline_attempt *attempt, struct error *err)
{
    struct pipeline *pipeline = attempt->pipeline;
    struct checkpoint saved = {.status = pipeline->status,
                               .resume_offset = pipeline->resume_offset};
    struct run run = {.pipeline = pipeline, .attempt = attempt, .written = saved};
    run.writer = checkpoint_writer_start(pipeline->state, pipeline->sink, attempt->cancel, &saved);
    bool ended = false, ok = true;
    while (ok && !ended && !must_stop(&run, err))
        ok = step(&run, &ended, err);
    ok = ok && close_run(&run, err);
    struct pipeline_result result = {.end = !ok     ? PIPELINE_FAILED
                                            : ended ? PIPELINE_DRAINED
                                                    : PIPELINE_STOPPED,
                                     .wants_restart =
                                         checkpoint_writer_finish(run.writer) || run.must_restart};
    pipeline->is_settled = run.has_closed;
    pipeline->status = saved.status;
    pipeline->resume_offset = saved.resume_offset;
    gtids_free(&run.gtids);
    pending_drop(&run);
    if (run.waiting)
        queue_recycle(attempt->queue, run.waiting);
    if (result.end != PIPELINE_DRAINED) {
        state_discard(pipeline->state);
        abandon_source(attempt);
    }
    return result;
}
