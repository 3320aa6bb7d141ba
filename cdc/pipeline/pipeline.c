#include "cdc/pipeline/pipeline.h"

#include "cdc/pipeline/loop.h"
#include "cdc/route/marks.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/cascade/kv_store.h"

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

void loop_hint_commit(struct loop *loop, enum commit_hint hint)
{
    if (hint > loop->commit_hint)
        loop->commit_hint = hint;
}

bool loop_commit(struct loop *loop, bool waits, struct error *err)
{
    int64_t interval_us = 1000 * loop->pipeline->sink->commit_interval_ms;
    loop->commit_due_us = clock_steady_us() + (interval_us ? interval_us : COMMIT_INTERVAL_US);
    loop->has_progress = loop->has_content = loop->has_hidden_changes = false;
    loop->was_caught_up = !loop->written.status.lag_ms;
    loop->commit_hint = HINT_NONE;
    loop->open_since_us = 0;
    return (loop->pipeline->sink->defers_answers
                ? pending_offer(loop, waits, err)
                : checkpoint_commit(loop, loop->is_closing, waits, err)) &&
           (!waits || freezer_settle(&loop->attempt->freezer, err));
}

static bool commit_if_possible(struct loop *loop, enum commit_hint hint, struct error *err)
{
    bool waits = hint == HINT_COMMIT_AND_WAIT;
    return loop->open_since_us && !waits ? open_transaction_continue(loop, err)
                                         : loop_commit(loop, waits, err);
}

static bool commit_last(struct loop *loop, struct error *err)
{
    loop->is_closing = true;
    return loop->has_closed = loop_commit(loop, true, err);
}

/* Commits all that came before the cause of a stop, and then fails with that cause. */
static bool stop_after_commit(struct loop *loop, const struct error *cause, struct error *err)
{
    if (commit_last(loop, err))
        *err = *cause;
    return false;
}

static void note_lag(struct loop *loop, int64_t source_time_ms)
{
    if (source_time_ms == LAG_UNCHANGED)
        return;
    int64_t lag_ms = source_time_ms == LAG_CAUGHT_UP ? 0 : clock_wall_ms() - source_time_ms;
    lag_ms = lag_ms < 0 ? 0 : lag_ms; /* the two clocks may differ */
    loop->written.status.position_ms = (uint64_t)(clock_wall_ms() - lag_ms);
    loop->has_progress |= lag_ms != loop->written.status.lag_ms;
    loop->has_content |= !lag_ms && !loop->was_caught_up;
    loop->written.status.lag_ms = lag_ms;
}

static void note_progress(struct loop *loop, const struct batch *batch)
{
    static const enum phase phases[] = {[ACTIVITY_SNAPSHOT] = PHASE_SNAPSHOT,
                                        [ACTIVITY_STREAMING] = PHASE_STREAMING,
                                        [ACTIVITY_FINISHED] = PHASE_FINISHED};
    if (batch->has_retention)
        loop->written.status.retention = batch->retention;
    if (batch->activity)
        loop->written.status.phase = phases[batch->activity];
    loop->written.status.finished_once |= batch->activity == ACTIVITY_FINISHED;
    if (loop->written.status.phase == PHASE_STREAMING)
        note_lag(loop, batch->source_time_ms);
    else if (batch->count && batch->changes->op == OP_READ)
        loop->written.status.position_ms = (uint64_t)batch->changes->origin->time_ms;
    loop->has_content |= batch->count || batch->records || batch->activity || batch->has_retention;
    loop->has_progress |= loop->has_content || batch->has_resume_offset;
}

/* A sink that holds the state shows rows only once they commit, so this commits as soon as the
 * queue is empty. If commits cannot keep up, batches fill, and the usual interval applies again. */
static void commit_early_if_idle(struct loop *loop, const struct routed_batch *routed)
{
    const struct batch *batch = routed->batch;
    loop->has_hidden_changes |= routed->count && routed->changes->op != OP_READ;
    if (loop->has_hidden_changes && !batch_is_full(batch) &&
        !queue_has_backlog(loop->attempt->queue))
        loop->commit_due_us = 0;
}

static bool has_pending(const struct loop *loop)
{
    return loop->open.first || loop->offered;
}

/* Checks DDL and truncates against the guards before they are written, since a sink may act on one
 * at once and could not take it back. */
static void guard_statements(struct loop *loop, struct routed_batch *routed, struct stop *stop)
{
    const struct batch *batch = routed->batch;
    if (!loop->pipeline->job->guards.count || !batch->count || change_is_row(batch->changes))
        return;
    stop->is_due |= loop_enforce_limits(loop, routed, &stop->cause) == LIMITS_CUT;
    accounting_undo(&loop->attempt->quality.accounting);
}

/* Commits first if the sink asks for that. */
static bool prepare_write(struct loop *loop, const struct routed_batch *routed, struct error *err)
{
    bool must_save = false;
    struct batch changes = {.changes = routed->changes, .count = routed->count};
    if (routed->count &&
        !sink_before_write(loop->pipeline->sink, &changes, loop->open_since_us, &must_save, err))
        return false;
    if (must_save && loop->open_since_us)
        log_warning("the sink has to commit before it alters a table, so readers will see the "
                    "transaction at %s in parts",
                    position_text(&loop->open_transaction).text);
    return (!must_save || loop_commit(loop, true, err)) &&
           quality_before_write(&loop->attempt->quality, routed, err);
}

/* Handles a change of phase. A job that is over its error limit stops instead, so it neither ends
 * its load nor finishes. A load that lacks a frozen table's rows is not ended either. */
static bool begin_activity(struct loop *loop, struct batch *batch, struct stop *stop,
                           struct error *err)
{
    struct sink *sink = loop->pipeline->sink;
    if (batch->activity && !quality_check(&loop->attempt->quality, batch->activity, &stop->cause)) {
        stop->is_due = true;
        batch->activity = ACTIVITY_UNCHANGED;
    }
    if (batch->activity && sink->ops->begin_activity &&
        !sink->ops->begin_activity(sink, batch->activity, err))
        return false;
    if (!sink->is_loading || batch->activity < ACTIVITY_STREAMING)
        return true;
    if (freezer_has_frozen_tables(&loop->attempt->freezer))
        return !sink->ops->end_copy ||
               (loop_commit(loop, true, err) && sink->ops->end_copy(sink, NULL, err));
    return loop_commit(loop, true, err) && sink->ops->end_load(sink, err);
}

/* Tells the sink that a table's new copy is complete. */
static bool end_copy(struct loop *loop, const struct batch *batch, struct error *err)
{
    struct sink *sink = loop->pipeline->sink;
    if (!batch->copied_table || !sink->ops->end_copy)
        return true;
    struct table *routed = router_preview(loop->attempt->router, batch->copied_table, err);
    bool ok = routed && (!has_pending(loop) || loop_commit(loop, true, err)) &&
              sink->ops->end_copy(sink, routed, err);
    table_release(routed);
    return ok;
}

/* Writes to a sink that says at once what it rejects. The limits are checked again after each
 * rejection. */
static bool write_and_stage(struct loop *loop, struct routed_batch *routed, struct stop *stop,
                            struct error *err)
{
    do {
        stop->is_due |= loop_enforce_limits(loop, routed, &stop->cause) == LIMITS_CUT;
        /* The cut lies within what is written, as when a key's update is half done, so nothing can
         * commit. */
        if (routed->count < routed->written) {
            *err = stop->cause;
            return false;
        }
        if (!loop_write(loop, routed, err))
            return false;
    } while (routed->written < routed->count);
    return checkpoint_stage(loop, routed, err);
}

/* Anything but a row may change the error budgets, so the sink first answers for earlier rows. */
static bool await_answers(struct loop *loop, const struct batch *batch, struct error *err)
{
    bool is_statement = batch->count && !change_is_row(batch->changes);
    return !has_pending(loop) || !(is_statement || batch->activity) || loop_commit(loop, true, err);
}

bool loop_deliver(struct loop *loop, struct batch *batch, struct error *err)
{
    struct pipeline *pipeline = loop->pipeline;
    bool ok = await_answers(loop, batch, err);
    if (!ok || restart_before_batch(loop, batch)) {
        queue_recycle(loop->attempt->queue, batch);
        return ok;
    }
    struct routed_batch *routed = routed_batch_new(batch);
    struct error refusal;
    struct stop stop;
    stop.is_due = false; /* the cause is a kilobyte, which need not be cleared for each batch */
    restart_track_copies(loop, routed);
    freezer_mark_held(&loop->attempt->freezer, routed, 0);
    guard_statements(loop, routed, &stop);
    if (!router_apply(loop->attempt->router, routed, pipeline->job->sink.on_truncate, &refusal)) {
        stop.is_due = true;
        error_set(&stop.cause, ERROR_FATAL, "%s", refusal.message);
    }
    routed_batch_adapt_to_sink(routed, pipeline->sink);
    loop->unwritten = routed;
    ok = prepare_write(loop, routed, err) && begin_activity(loop, batch, &stop, err) &&
         end_copy(loop, batch, err);
    loop->unwritten = NULL;
    bool is_kept = ok && pipeline->sink->defers_answers && (batch->count || has_pending(loop));
    ok = ok &&
         (is_kept ? pending_add(loop, routed, err) : write_and_stage(loop, routed, &stop, err));
    if (ok && pipeline->sink->has_state_store && !pipeline->sink->commit_interval_ms)
        commit_early_if_idle(loop, routed);
    if (ok) {
        note_progress(loop, batch);
        open_transaction_track(loop, batch);
    }
    enum commit_hint commit_hint = batch->barrier ? HINT_COMMIT_AND_WAIT : loop->commit_hint;
    if (ok && !stop.is_due && batch->barrier == BARRIER_PARTITION_ROWS)
        queue_answer(loop->attempt->queue,
                     batch->count && batch->changes->origin->partition_rows->are_deleted);
    if (!is_kept)
        loop_recycle(loop, routed);
    if (ok && stop.is_due)
        return stop_after_commit(loop, &stop.cause, err);
    return ok && (!commit_hint || commit_if_possible(loop, commit_hint, err));
}

/* If the sink's commits appear in the source's binlog, each would cause another. So a new position
 * alone is then committed only rarely. */
static int64_t commit_due_us(const struct loop *loop)
{
    if (!loop->has_progress)
        return INT64_MAX;
    return loop->commit_due_us +
           (loop->pipeline->sink->echoes && !loop->has_content ? ECHO_INTERVAL_US : 0);
}

/* A stop begins no source transaction that it might have to drop, with all since the checkpoint. */
static bool deliver_unless_stopping(struct loop *loop, struct batch *batch, struct error *err)
{
    if (!loop->stop_due_us || loop->open_since_us || !open_transaction_follows(loop, batch))
        return loop_deliver(loop, batch, err);
    queue_recycle(loop->attempt->queue, batch);
    loop->stop_due_us = 1;
    return true;
}

static bool step(struct loop *loop, bool *ended, struct error *err)
{
    struct pipeline *pipeline = loop->pipeline;
    struct sink *sink = pipeline->sink;
    int64_t rest_ms = loop->rest_until_ms - clock_steady_ms();
    if (rest_ms > 0) /* rest before taking a batch, so that the batch fills meanwhile */
        cancel_sleep(loop->attempt->cancel, rest_ms, &(struct error){0});
    int64_t deadline_us = clock_steady_us() + (loop->offered ? ANSWER_TICK_US : TICK_US);
    if (commit_due_us(loop) < deadline_us && !loop->open_since_us)
        deadline_us = commit_due_us(loop);
    struct batch *batch;
    bool ok = intake_take(loop, deadline_us, &batch, ended, err) &&
              (batch ? deliver_unless_stopping(loop, batch, err)
                     : *ended || sink_idle(sink, &loop->commit_hint, err));
    ok = ok && pending_poll(loop, err) && (*ended || restart_poll(loop, err));
    if (loop->has_committed && side_replication_has_staged(pipeline->replication)) {
        loop->has_progress = true;
        if (sink->commit_interval_ms) /* a task that has run should not run again elsewhere */
            loop->commit_due_us = 0;
    }
    if (ok && (clock_steady_us() >= commit_due_us(loop) || loop->commit_hint))
        ok = commit_if_possible(loop, loop->commit_hint, err);
    pipeline->gauges.lag_ms = loop->written.status.lag_ms;
    pipeline->gauges.stepped_ms = clock_steady_ms();
    pipeline->observe(pipeline->observer, &loop->written.status, &loop->written.resume_offset);
    return ok && checkpoint_writer_check(loop->writer, err);
}

/* After a stop, the queue is drained only for a short while. The rest can be dropped, because each
 * batch carries its own progress. */
static bool must_stop(struct loop *loop, struct error *err)
{
    if (loop->must_restart)
        return !error_set(err, ERROR_CANCELLED, "stopped for a new attempt");
    if (cancel_check(loop->attempt->cancel, err))
        return false;
    if (!loop->stop_due_us)
        loop->stop_due_us = clock_steady_us() + DRAIN_LIMIT_US;
    /* Under a rate limit only the first batch, which records the job, is delivered. Draining the
     * others would exceed the limit. */
    return (pace_is_limited(&loop->pipeline->pace) && loop->has_committed) || loop->waiting ||
           clock_steady_us() > loop->stop_due_us;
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
    accounting_init(&quality->accounting, pipeline->job, fold_case, &attempt->freezer.pools.holds,
                    afresh ? (struct counts){0} : pipeline->status.counts);
    stale_alerts_restore(&attempt->stale_alerts, afresh ? &(struct map){0} : records,
                         pipeline->dispatcher);
    return quality_open(quality, records, pipeline->sequence, afresh, err);
}

void pipeline_attempt_free(struct pipeline_attempt *attempt)
{
    router_free(attempt->router);
    stale_alerts_free(&attempt->stale_alerts);
    kv_store_close(attempt->cascade_store);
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
    if (attempt->cascade_store)
        saved.store_versions = kv_store_confirmed(attempt->cascade_store);
    struct loop loop = {.pipeline = pipeline, .attempt = attempt, .written = saved};
    loop.writer =
        checkpoint_writer_start(pipeline->state, pipeline->sink, attempt->cascade_store, &saved);
    queue_raise_budget(attempt->queue, sink_part_bytes(pipeline->sink));
    bool ended = false, ok = true;
    while (ok && !ended && !must_stop(&loop, err))
        ok = step(&loop, &ended, err);
    bool is_cut_off = loop.open_since_us && (!ended || attempt->is_source_interrupted);
    ok = ok && (is_cut_off ? pending_await_whole(&loop, err) : commit_last(&loop, err));
    checkpoint_writer_finish(loop.writer);
    struct pipeline_result result = {.end = !ok     ? PIPELINE_FAILED
                                            : ended ? PIPELINE_DRAINED
                                                    : PIPELINE_STOPPED,
                                     .wants_restart = loop.must_restart};
    pipeline->is_settled = loop.has_closed;
    pipeline->status = saved.status;
    pipeline->resume_offset = saved.resume_offset;
    gtids_free(&loop.gtids);
    map_free(&loop.open_copies, table_release);
    map_free(&loop.discarding, NULL);
    strings_free(&loop.accepting);
    pending_drop(&loop);
    if (loop.waiting)
        queue_recycle(attempt->queue, loop.waiting);
    if (result.end != PIPELINE_DRAINED || is_cut_off)
        state_discard(pipeline->state);
    if (result.end != PIPELINE_DRAINED)
        abandon_source(attempt);
    return result;
}
