#include "cdc/pipeline/pipeline.h"

#include "cdc/base/clock.h"
#include "cdc/base/json.h"
#include "cdc/model/records.h"
#include "cdc/pipeline/saver.h"

enum {
    COMMIT_INTERVAL_US = 500000,
    ECHO_INTERVAL_US = 30000000,
    TICK_US = 200000,
    DRAIN_LIMIT_US = 2000000
};

/* What has been written, which runs ahead of what is committed. */
struct run {
    struct pipeline *pipeline;
    struct saver *saver;
    struct milestone written;
    struct gtids gtids;
    bool has_news, has_moved, has_committed, is_closing;
    bool has_substance;      /* the news is more than a position and a lag */
    bool was_caught_up;      /* at the last commit */
    bool has_hidden_changes; /* from the binlog, which readers see only after a commit */
    int64_t commit_due_us, rested_ms;
    int64_t stop_due_us; /* 0 until a stop is asked for */
};

/* Unless it `waits`, the state directory follows a little later. */
static bool commit(struct run *run, bool waits, struct error *err)
{
    struct pipeline *pipeline = run->pipeline;
    struct sink *sink = pipeline->sink;
    run->commit_due_us = clock_steady_us() + COMMIT_INTERVAL_US;
    cJSON *mark = cJSON_CreateObject();
    cJSON_AddBoolToObject(mark, MARK_CLOSED, run->is_closing);
    cJSON_AddBoolToObject(mark, MARK_HOLDS_STATE, sink->ops->commit != NULL);
    json_put_u64(mark, MARK_SEQUENCE, run->written.sequence = ++pipeline->sequence);
    if (!sink->ops->flush(sink, mark, err)) {
        cJSON_Delete(mark);
        return false;
    }
    MAP_EACH(record, &sink->records)
        state_put(pipeline->state, record->key, record->value);
    map_free(&sink->records, free);
    state_put_json(pipeline->state, RECORD_SINK, mark);
    state_put_json(pipeline->state, RECORD_STATUS, status_to_json(&run->written.status));
    if (run->has_moved)
        state_put_json(pipeline->state, RECORD_POSITION,
                       bookmark_to_json(&run->written.bookmark, &run->gtids));
    run->has_news = run->has_substance = run->has_moved = run->has_hidden_changes = false;
    run->was_caught_up = !run->written.status.lag_ms;
    sink->urge = URGE_NONE;
    run->has_committed = true;
    if (sink->ops->commit && !sink->ops->commit(sink, state_staged(pipeline->state), err))
        return false;
    run->rested_ms = clock_steady_ms() + sink->rest_ms;
    return saver_submit(run->saver, &run->written, waits, err);
}

/* A copy that starts again would repeat rows without its `t`, and one that was asked for is no
 * reason to stop. */
static bool is_under_policy(const struct change *change, enum on_truncate policy)
{
    enum emptying emptying = change->origin->emptying;
    return change->op == OP_TRUNCATE &&
           (emptying == EMPTIED_AT_SOURCE ||
            (emptying == EMPTIED_TO_RECOPY && policy == TRUNCATE_SKIP));
}

/* A source puts its `t` events first in their batch. */
static bool apply_truncate_policy(struct run *run, struct batch *batch, uint64_t *filtered,
                                  struct error *err)
{
    enum on_truncate policy = run->pipeline->on_truncate;
    if (policy == TRUNCATE_EMIT || !batch->count || batch->changes->op != OP_TRUNCATE)
        return true;
    size_t kept = 0;
    for (const struct change *change = batch->changes; change < batch->changes + batch->count;
         change++) {
        if (!is_under_policy(change, policy))
            batch->changes[kept++] = *change;
        else if (policy == TRUNCATE_FAIL)
            return commit(run, true, err) &&
                   error_set(
                       err, ERROR_FATAL,
                       "%s.%s has been emptied, and sink.onTruncate is fail. All before that is "
                       "delivered; set it to emit or skip to go on",
                       change->table->db, change->table->name);
    }
    *filtered += batch->count - kept;
    batch->count = kept;
    return true;
}

static bool route(struct run *run, struct batch *batch, uint64_t *filtered, struct error *err)
{
    struct error refusal;
    if (!run->pipeline->router || router_apply(run->pipeline->router, batch, filtered, &refusal))
        return true;
    return commit(run, true, err) && error_set(err, ERROR_FATAL, "%s", refusal.message);
}

static void note_lag(struct run *run, int64_t source_time_ms)
{
    if (source_time_ms == LAG_UNCHANGED)
        return;
    int64_t lag_ms = source_time_ms == LAG_CAUGHT_UP ? 0 : clock_wall_ms() - source_time_ms;
    lag_ms = lag_ms < 0 ? 0 : lag_ms; /* the two clocks may differ */
    run->has_news |= lag_ms != run->written.status.lag_ms;
    run->has_substance |= !lag_ms && !run->was_caught_up;
    run->written.status.lag_ms = lag_ms;
}

static void note_bookmark(struct run *run, const struct batch *batch)
{
    if (batch->is_of_parked) {
        state_put_json(run->pipeline->state, RECORD_PARKED,
                       bookmark_to_json(&batch->bookmark, NULL));
        return;
    }
    run->written.bookmark = batch->bookmark;
    gtids_copy(&run->gtids, &batch->gtids);
    run->has_moved = true;
}

static void note_progress(struct run *run, const struct batch *batch, uint64_t filtered)
{
    static const enum phase phases[] = {[ACTIVITY_SNAPSHOT] = PHASE_SNAPSHOT,
                                        [ACTIVITY_STREAMING] = PHASE_STREAMING,
                                        [ACTIVITY_FINISHED] = PHASE_FINISHED};
    for (const struct record *record = batch->records; record; record = record->next)
        state_put(run->pipeline->state, record->key, record->value);
    if (batch->has_bookmark)
        note_bookmark(run, batch);
    if (batch->activity)
        run->written.status.phase = phases[batch->activity];
    run->written.status.finished_once |= batch->activity == ACTIVITY_FINISHED;
    if (batch->scan.tables_expected)
        run->written.status.scan = batch->scan;
    if (run->written.status.phase == PHASE_STREAMING)
        note_lag(run, batch->source_time_ms);
    struct counts *counts = &run->written.status.counts;
    counts_add(counts, batch, run->pipeline->counts_schema_changes);
    counts->filtered += filtered;
    run->has_substance |= batch->count || filtered || batch->records || batch->activity;
    run->has_news |= run->has_substance || batch->has_bookmark;
    run->written.is_underway = true;
}

/* After a stop, the rest of the batch goes at once. */
static bool write_paced(struct run *run, const struct batch *batch, struct error *err)
{
    struct pipeline *pipeline = run->pipeline;
    struct sink *sink = pipeline->sink;
    struct batch part = {.changes = batch->changes};
    for (size_t left = batch->count; left; left -= part.count, part.changes += part.count) {
        int64_t delay_us = pace_delay_us(&pipeline->pace, clock_steady_us());
        if (delay_us > 0)
            cancel_sleep(pipeline->cancel, delay_us / 1000, err);
        size_t portion = pace_portion(&pipeline->pace);
        part.count = portion < left ? portion : left;
        uint64_t bytes_before = sink->bytes_written;
        int64_t start_us = clock_steady_us();
        if (!sink->ops->write(sink, &part, err) || !saver_check(run->saver, err))
            return false;
        pace_charge(&pipeline->pace, part.count, sink->bytes_written - bytes_before, start_us);
    }
    queue_limit_changes(pipeline->queue, pace_portion(&pipeline->pace));
    return true;
}

static bool is_paced(const struct pipeline *pipeline)
{
    return pace_portion(&pipeline->pace) != SIZE_MAX;
}

/* Commits as soon as the job has caught up. If that is too often, batches fill and it is not. */
static void hasten_commit(struct run *run, const struct batch *batch)
{
    run->has_hidden_changes |= batch->count && batch->changes->op != OP_READ;
    if (run->has_hidden_changes && !batch_is_full(batch) &&
        !queue_has_backlog(run->pipeline->queue))
        run->commit_due_us = 0;
}

static bool clear_way(struct run *run, const struct batch *batch, struct error *err)
{
    struct sink *sink = run->pipeline->sink;
    bool ends_load = sink->is_loading && batch->activity >= ACTIVITY_STREAMING, must_save = false;
    if (batch->count && sink->ops->foresee && !sink->ops->foresee(sink, batch, &must_save, err))
        return false;
    return (!(must_save || ends_load) || commit(run, true, err)) &&
           (!ends_load || sink->ops->end_load(sink, err));
}

static bool deliver(struct run *run, struct batch *batch, struct error *err)
{
    struct sink *sink = run->pipeline->sink;
    uint64_t filtered = 0;
    if (!apply_truncate_policy(run, batch, &filtered, err) || !route(run, batch, &filtered, err) ||
        !clear_way(run, batch, err))
        return false;
    if (batch->count && !(is_paced(run->pipeline) ? write_paced(run, batch, err)
                                                  : sink->ops->write(sink, batch, err)))
        return false;
    if (sink->ops->commit)
        hasten_commit(run, batch);
    note_progress(run, batch, filtered);
    enum urge urge = batch->commit_at_once ? URGE_COMMIT_AND_WAIT : sink->urge;
    return !urge || commit(run, urge == URGE_COMMIT_AND_WAIT, err);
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
        cancel_sleep(pipeline->cancel, rest_ms, &(struct error){0});
    int64_t deadline_us = clock_steady_us() + TICK_US;
    if (commit_due_us(run) < deadline_us)
        deadline_us = commit_due_us(run);
    struct batch *batch = queue_pop(pipeline->queue, deadline_us, ended);
    bool ok =
        batch ? deliver(run, batch, err) : *ended || !sink->ops->idle || sink->ops->idle(sink, err);
    if (batch)
        queue_recycle(pipeline->queue, batch);
    if (ok && (clock_steady_us() >= commit_due_us(run) || sink->urge))
        ok = commit(run, false, err);
    pipeline->observe(pipeline->observer, &run->written.status, &run->written.bookmark);
    return ok && saver_check(run->saver, err);
}

/* A slow sink need not take the whole queue first: each batch is complete in itself. */
static bool must_stop(struct run *run, struct error *err)
{
    if (cancel_check(run->pipeline->cancel, err))
        return false;
    if (!run->stop_due_us)
        run->stop_due_us = clock_steady_us() + DRAIN_LIMIT_US;
    /* The first batch records the job, and a limit would not hold for those after it. */
    return (is_paced(run->pipeline) && run->has_committed) || clock_steady_us() > run->stop_due_us;
}

static bool close_run(struct run *run, struct error *err)
{
    run->is_closing = true;
    state_put(run->pipeline->state, RECORD_SCANNING, NULL); /* every row written is accounted for */
    return commit(run, true, err);
}

void pipeline_close_sink(struct pipeline *pipeline)
{
    if (pipeline->sink)
        pipeline->sink->ops->close(pipeline->sink);
    pipeline->sink = NULL;
    pipeline->is_settled = false;
}

bool pipeline_run(struct pipeline *pipeline, struct error *err)
{
    struct milestone saved = {.status = pipeline->status, .bookmark = pipeline->bookmark};
    struct run run = {.pipeline = pipeline, .written = saved};
    run.saver = saver_start(pipeline->state, pipeline->sink, pipeline->cancel, &saved);
    bool ended = false, ok = true;
    while (ok && !ended && !must_stop(&run, err))
        ok = step(&run, &ended, err);
    pipeline->is_settled = ok && close_run(&run, err);
    pipeline->has_request = saver_finish(run.saver);
    pipeline->status = saved.status;
    pipeline->bookmark = saved.bookmark;
    gtids_free(&run.gtids);
    if (pipeline->is_settled && ended)
        return true;
    state_discard(pipeline->state);
    cancel_request(pipeline->cancel);
    while (!ended) {
        struct batch *batch = queue_pop(pipeline->queue, clock_steady_us() + TICK_US, &ended);
        if (batch)
            queue_recycle(pipeline->queue, batch);
    }
    return false;
}
