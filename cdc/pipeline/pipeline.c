#include "cdc/pipeline/pipeline.h"

#include "cdc/base/clock.h"
#include "cdc/model/records.h"

enum { COMMIT_INTERVAL_US = 500000, TICK_US = 200000 };

/* What has been written, which runs ahead of what is committed. */
struct run {
    struct pipeline *pipeline;
    struct status status;
    struct bookmark bookmark;
    bool has_news;
    int64_t commit_due_us;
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

/* A source puts its `t` events first in their batch. */
static bool apply_truncate_policy(struct run *run, struct batch *batch, struct error *err)
{
    size_t count = 0;
    while (count < batch->count && batch->changes[count].op == OP_TRUNCATE)
        count++;
    if (!count || run->pipeline->on_truncate == TRUNCATE_EMIT)
        return true;
    if (run->pipeline->on_truncate == TRUNCATE_FAIL)
        return commit(run, err) &&
               error_set(err, ERROR_FATAL,
                         "%s.%s has been emptied, and sink.onTruncate is fail. All before that is "
                         "delivered; set it to emit or skip to go on",
                         batch->changes->table->db, batch->changes->table->name);
    batch->count -= count;
    memmove(batch->changes, batch->changes + count, batch->count * sizeof *batch->changes);
    run->status.counts.filtered += count;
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
    if (ok && run->has_news && (*ended || clock_steady_us() >= run->commit_due_us))
        ok = commit(run, err);
    pipeline->observe(pipeline->observer, &run->status, &run->bookmark);
    return ok;
}

bool pipeline_run(struct pipeline *pipeline, struct error *err)
{
    struct run run = {
        .pipeline = pipeline, .status = pipeline->status, .bookmark = pipeline->bookmark};
    bool ended = false, ok = true;
    while (ok && !ended)
        ok = step(&run, &ended, err);
    if (ok)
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
