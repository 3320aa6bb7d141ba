#include "cdc/pipeline/pipeline.h"

#include "cdc/base/clock.h"
#include "cdc/model/records.h"

enum { COMMIT_INTERVAL_US = 500000, TICK_US = 200000, DRAIN_LIMIT_US = 2000000 };

/* What has been written, which runs ahead of what is committed. */
struct run {
    struct pipeline *pipeline;
    struct status status;
    struct bookmark bookmark;
    bool has_news, is_closing;
    int64_t commit_due_us;
    int64_t stop_due_us; /* 0 until a stop is asked for */
};

static bool commit(struct run *run, struct error *err)
{
    struct pipeline *pipeline = run->pipeline;
    run->commit_due_us = clock_steady_us() + COMMIT_INTERVAL_US;
    cJSON *mark = cJSON_CreateObject();
    if (!pipeline->sink->ops->flush(pipeline->sink, mark, err)) {
        cJSON_Delete(mark);
        return false;
    }
    cJSON_AddBoolToObject(mark, MARK_CLOSED, run->is_closing);
    state_put_json(pipeline->state, RECORD_SINK, mark);
    state_put_json(pipeline->state, RECORD_STATUS, status_to_json(&run->status));
    if (run->bookmark.transaction.file[0])
        state_put_json(pipeline->state, RECORD_POSITION, bookmark_to_json(&run->bookmark));
    if (!state_commit(pipeline->state, err))
        return false;
    pipeline->status = run->status;
    pipeline->bookmark = run->bookmark;
    run->has_news = false;
    return true;
}

/* A copy that starts again would repeat rows without its `t`, so the policy is not for that. */
static bool is_under_policy(const struct change *change)
{
    return change->op == OP_TRUNCATE && !change->origin->restarts_copy;
}

/* A source puts its `t` events first in their batch. */
static bool apply_truncate_policy(struct run *run, struct batch *batch, struct error *err)
{
    enum on_truncate policy = run->pipeline->on_truncate;
    if (policy == TRUNCATE_EMIT || !batch->count || batch->changes->op != OP_TRUNCATE)
        return true;
    size_t kept = 0;
    for (const struct change *change = batch->changes; change < batch->changes + batch->count;
         change++) {
        if (!is_under_policy(change))
            batch->changes[kept++] = *change;
        else if (policy == TRUNCATE_FAIL)
            return commit(run, err) &&
                   error_set(
                       err, ERROR_FATAL,
                       "%s.%s has been emptied, and sink.onTruncate is fail. All before that is "
                       "delivered; set it to emit or skip to go on",
                       change->table->db, change->table->name);
    }
    run->status.counts.filtered += batch->count - kept;
    batch->count = kept;
    return true;
}

static void note_lag(struct run *run, int64_t source_time_ms)
{
    if (source_time_ms == LAG_UNCHANGED)
        return;
    int64_t lag_ms = source_time_ms == LAG_CAUGHT_UP ? 0 : clock_wall_ms() - source_time_ms;
    lag_ms = lag_ms < 0 ? 0 : lag_ms; /* the two clocks may differ */
    run->has_news |= lag_ms != run->status.lag_ms;
    run->status.lag_ms = lag_ms;
}

static void note_progress(struct run *run, const struct batch *batch)
{
    for (const struct record *record = batch->records; record; record = record->next)
        state_put(run->pipeline->state, record->key, record->value);
    if (batch->has_bookmark)
        run->bookmark = batch->bookmark;
    if (batch->activity)
        run->status.phase = batch->activity == ACTIVITY_SNAPSHOT ? PHASE_SNAPSHOT : PHASE_STREAMING;
    if (batch->scan.tables_expected)
        run->status.scan = batch->scan;
    if (run->status.phase == PHASE_STREAMING)
        note_lag(run, batch->source_time_ms);
    counts_add(&run->status.counts, batch);
    run->has_news |= batch->count || batch->records || batch->has_bookmark || batch->activity;
}

static bool deliver(struct run *run, struct batch *batch, struct error *err)
{
    struct sink *sink = run->pipeline->sink;
    if (!apply_truncate_policy(run, batch, err) ||
        (batch->count && !sink->ops->write(sink, batch, err)))
        return false;
    note_progress(run, batch);
    return !batch->commit_at_once || commit(run, err);
}

static bool step(struct run *run, bool *ended, struct error *err)
{
    struct pipeline *pipeline = run->pipeline;
    struct sink *sink = pipeline->sink;
    int64_t deadline_us = clock_steady_us() + TICK_US;
    if (run->has_news && run->commit_due_us < deadline_us)
        deadline_us = run->commit_due_us;
    struct batch *batch = queue_pop(pipeline->queue, deadline_us, ended);
    bool ok =
        batch ? deliver(run, batch, err) : *ended || !sink->ops->idle || sink->ops->idle(sink, err);
    if (batch)
        queue_recycle(pipeline->queue, batch);
    if (ok && run->has_news && clock_steady_us() >= run->commit_due_us)
        ok = commit(run, err);
    state_show_life(pipeline->state);
    pipeline->observe(pipeline->observer, &run->status, &run->bookmark);
    return ok;
}

/* A slow sink need not take the whole queue first: each batch is complete in itself. */
static bool must_stop(struct run *run, struct error *err)
{
    if (cancel_check(run->pipeline->cancel, err))
        return false;
    if (!run->stop_due_us)
        run->stop_due_us = clock_steady_us() + DRAIN_LIMIT_US;
    return clock_steady_us() > run->stop_due_us;
}

static bool close_run(struct run *run, struct error *err)
{
    run->is_closing = true;
    state_put(run->pipeline->state, RECORD_SCANNING, NULL); /* every row written is accounted for */
    return commit(run, err);
}

bool pipeline_run(struct pipeline *pipeline, struct error *err)
{
    struct run run = {
        .pipeline = pipeline, .status = pipeline->status, .bookmark = pipeline->bookmark};
    bool ended = false, ok = true;
    while (ok && !ended && !must_stop(&run, err))
        ok = step(&run, &ended, err);
    if (ok && close_run(&run, err) && ended)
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
