#include "cdc/engine/attempt.h"

#include "cdc/engine/startup.h"
#include "cdc/freeze/freeze_request.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/thread.h"

enum { HEALTHY_AFTER_MS = 60000 };

struct attempt {
    struct capture capture;
    struct gauges *gauges;
    bool source_ok;
    struct error source_error;
};

static void *run_source(void *argument)
{
    struct attempt *attempt = argument;
    mysql_thread_init();
    attempt->source_ok = capture_run(&attempt->capture, &attempt->source_error);
    if (!attempt->source_ok && attempt->source_error.kind != ERROR_CANCELLED)
        attempt->gauges->is_connected = false; /* the sink may keep the attempt from ending */
    queue_close(attempt->capture.source.queue);
    mysql_thread_end();
    return NULL;
}

static bool execute(struct session *session, struct attempt *attempt, bool *has_advanced,
                    struct error *err)
{
    struct pipeline *pipeline = &session->pipeline;
    if (!session->has_started)
        progress_start(&session->progress, &pipeline->status,
                       session->job->sink.kind == SINK_STDOUT);
    session->has_started = session->is_established = true;
    struct position from = pipeline->resume_offset.transaction;
    uint64_t read_before = counts_read(&pipeline->status.counts);
    int64_t start_ms = clock_steady_ms();

    pthread_t thread;
    pipeline->gauges.lag_ms = LAG_UNKNOWN;
    pipeline->gauges.stepped_ms = start_ms;
    pipeline->gauges.is_connected = true;
    thread_start(&thread, run_source, attempt);
    bool delivered = pipeline_run(pipeline, err);
    pipeline->gauges.stepped_ms = 0;
    pthread_join(thread, NULL);
    log_status_line("");

    *has_advanced = counts_read(&pipeline->status.counts) > read_before ||
                    position_compare(&pipeline->resume_offset.transaction, &from) != 0 ||
                    (pipeline->is_settled && pipeline->status.phase == PHASE_STREAMING &&
                     (!pipeline->status.lag_ms || clock_steady_ms() - start_ms > HEALTHY_AFTER_MS));
    if ((delivered || err->kind == ERROR_CANCELLED) && !attempt->source_ok)
        *err = attempt->source_error;
    return delivered && attempt->source_ok;
}

/* As a request, so that the next attempt applies it like a user's. If the process dies first, the
 * same change trips the same limit again. */
static void request_freeze(struct pipeline *pipeline, struct error *err)
{
    char *text = freeze_request_to_text(
        &(struct freeze_request){.cause = pipeline->quality.freeze, .time_ms = clock_wall_ms()});
    if ((pipeline->has_request =
             requests_add(pipeline->state, REQUEST_FREEZE, &(struct strings){&text, 1}, err)))
        err->kind = ERROR_CANCELLED;
    free(text);
}

static void note_frozen(struct session *session)
{
    strings_free(&session->frozen);
    MAP_EACH(entry, &session->pipeline.freezer.pools.holds)
        table_list_name(((const struct hold *)entry->value)->table, &session->frozen);
}

bool attempt_run(struct session *session, bool *has_advanced, struct error *err)
{
    struct pipeline *pipeline = &session->pipeline;
    struct attempt attempt = {.gauges = &pipeline->gauges};
    pipeline->queue = queue_new(QUEUE_BYTES);
    pipeline->cancel = cancel_new(session->stop);
    queue_show(pipeline->queue, &pipeline->gauges);
    queue_limit_changes(pipeline->queue, pace_portion(&pipeline->pace));
    capture_init(&attempt.capture, session->job, pipeline->queue, pipeline->cancel);
    attempt.capture.source.has_worked = session->has_reached_source;
    *has_advanced = pipeline->has_request = false;
    session->has_attempted = true;

    bool has_begun = startup(session, &attempt.capture, err);
    bool ok = has_begun && execute(session, &attempt, has_advanced, err);

    if (!ok && err->kind == ERROR_LIMIT && pipeline->quality.freeze)
        request_freeze(pipeline, err);
    /* A request is applied by a new attempt, and is no outage. */
    if (!ok && !pipeline->has_request)
        pipeline->gauges.is_connected = false;
    log_debug("the attempt has ended: %s", ok ? "it is finished" : err->message);
    session->has_finished |= ok || attempt.capture.only_mends;
    if (pipeline->freezer.is_on_record)
        note_frozen(session);
    /* A start can fail because a target that was kept open has lost connections or commits. */
    if (!pipeline->is_settled || (!has_begun && job_writes_database(session->job)))
        pipeline_close_sink(pipeline);
    session->has_reached_source = attempt.capture.source.has_worked;
    if (attempt.capture.lock_us > session->lock_us)
        session->lock_us = attempt.capture.lock_us;
    router_free(pipeline->router);
    pipeline->router = NULL;
    quality_close(&pipeline->quality);
    pipeline->quality = (struct quality){0};
    freezer_close(&pipeline->freezer);
    pipeline->freezer = (struct freezer){0};
    capture_free(&attempt.capture);
    queue_free(pipeline->queue);
    cancel_free(pipeline->cancel);
    return ok;
}
