#include "cdc/engine/engine.h"

#include "cdc/engine/retry.h"
#include "cdc/monitor/web/job_routes.h"
#include "cdc/tasks/child.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/config/source_kind.h"
#include "common/model/records.h"
#include "common/mysql/client.h"

#include <inttypes.h>

/* Saves a new phase in the job's status. The progress stays that of the last checkpoint. */
static bool record_phase(struct pipeline *pipeline, enum phase phase, int64_t lag_ms,
                         const struct error *cause, struct error *err)
{
    struct status *status = &pipeline->status;
    status->phase = phase;
    status->lag_ms = lag_ms;
    if (cause)
        status->last_error = *cause;
    if (!pipeline->state)
        return true;
    state_discard(pipeline->state);
    state_put_json(pipeline->state, RECORD_STATUS, status_to_json(status));
    return state_commit(pipeline->state, err);
}

/* Waits before the next attempt. Fails if there is to be none. */
static bool back_off(struct session *session, int64_t failures, struct error *err)
{
    if (!cancel_check(session->stop, err))
        return false;
    struct retry_decision decision =
        retry_decide(session->job,
                     (struct retry_input){failures, session->is_established, session->has_started});
    if (decision.verdict == RETRY_WOULD_REPEAT)
        return error_wrap(err, "not trying again, since the rows that were written would repeat");
    if (decision.verdict == RETRY_EXHAUSTED)
        return failures > 1 && error_wrap(err, "giving up after %" PRId64 " attempts", failures);
    session->pipeline.gauges.retries++;
    log_warning("retrying in %.2f s: %s", (double)decision.delay_ms / 1e3, err->message);
    return record_phase(&session->pipeline, PHASE_RETRYING, LAG_UNKNOWN, err, err) &&
           cancel_sleep(session->stop, decision.delay_ms, err);
}

/* A job that has reached its end still waits for the commands of its tasks and alerts, and applies
 * any request that comes meanwhile. */
static enum outcome await_commands(struct session *session, struct error *err)
{
    enum { POLL_MS = 200, POLLS_BEFORE_LOGGING = 5 };
    struct state *state = session->pipeline.state;
    for (int64_t polls = 1; !dispatcher_await_idle(session->pipeline.dispatcher, POLL_MS);
         polls++) {
        if (polls == POLLS_BEFORE_LOGGING)
            log_info("waiting for the commands of tasks and alerts");
        lock_show_life(state_lock(state));
        if (state_has_record(state, RECORD_REQUEST))
            return OUTCOME_RESTART;
        if (!cancel_check(session->stop, err))
            return OUTCOME_STOPPED;
    }
    return !dispatcher_has_cut_off(session->pipeline.dispatcher) || cancel_check(session->stop, err)
               ? OUTCOME_FINISHED
               : OUTCOME_STOPPED;
}

static enum outcome make_attempts(struct session *session, struct error *err)
{
    for (int64_t failures = 0;;) {
        struct attempt_result result = attempt_run(session, err);
        if (result.outcome == OUTCOME_FINISHED)
            result.outcome = await_commands(session, err);
        if (result.has_advanced && job_source_kind(session->job)->can_resume)
            failures = 0;
        switch (result.outcome) {
        case OUTCOME_RESTART:
            if (!cancel_check(session->stop, err))
                return OUTCOME_STOPPED;
            break;
        case OUTCOME_FAILED:
            if (err->kind != ERROR_TRANSIENT || !back_off(session, ++failures, err))
                return outcome_of_error(err);
            break;
        case OUTCOME_FINISHED:
        case OUTCOME_STOPPED:
            return result.outcome;
        }
    }
}

static enum outcome record_outcome(struct session *session, enum outcome outcome, struct error *err)
{
    struct pipeline *pipeline = &session->pipeline;
    if (outcome == OUTCOME_FINISHED) {
        enum phase phase =
            counts_dirty(&pipeline->status.counts) ? PHASE_FINISHED_DIRTY : PHASE_FINISHED;
        int64_t lag_ms = session->job->mode == MODE_SNAPSHOT ? LAG_UNKNOWN : 0;
        return record_phase(pipeline, phase, lag_ms, NULL, err) ? outcome : outcome_of_error(err);
    }
    bool has_failed = outcome == OUTCOME_FAILED;
    bool has_moved = session->has_worker && session->ownership.is_superseded;
    if (has_failed && !has_moved)
        dispatcher_alert(session->pipeline.dispatcher,
                         alert_new(err->kind == ERROR_LIMIT ? "breach" : "failure", err->message));
    /* A failure to record a failure must not hide it. */
    if ((err->kind != ERROR_OTHER_JOB && session->has_attempted) || session->has_started)
        record_phase(pipeline, has_failed ? PHASE_FAILED : PHASE_STOPPED, LAG_UNKNOWN,
                     has_failed ? err : NULL, &(struct error){0});
    return outcome;
}

/* A job that never resumes may run several times at once, for example with other variables. Each
 * run takes the first state directory that no other has locked. */
static void take_free_directory(struct job *job, struct pipeline *pipeline)
{
    enum { MOST_AT_ONCE = 1000 };
    struct error err;
    struct buffer path = {0};
    for (int number = 2;
         number < MOST_AT_ONCE && !(pipeline->state = state_own(job->state, &err)) &&
         state_is_taken(job->state);
         number++) {
        buffer_printf(&path, "./%s.%d.state", job->name, number);
        free(job->state);
        job->state = buffer_take(&path);
    }
}

/* Held changes are as the source gave them, so they could show what the job keeps from its sink. */
static struct side_replication *side_replication_for(const struct job *job, bool has_worker)
{
    if (!job->sink.type->state_record_bytes || !sink_holds_state(job))
        return NULL;
    return side_replication_new(&(struct side_replication_options){
        job->state, has_worker, job_withholds(job), job->sink.type->state_record_bytes(job),
        job->sink.type->always_carries_side_files});
}

void engine_init(struct session *session, struct job *job, uint64_t epoch, struct cancel *stop)
{
    *session = (struct session){
        .job = job,
        .stop = stop,
        .ownership = ownership_new(epoch),
        .has_worker = epoch != 0,
        .environment = child_environment(),
        .pipeline = {.job = job,
                     .replication = side_replication_for(job, epoch != 0),
                     .pace = {.events_per_s = job->speed.record, .bytes_per_s = job->speed.byte},
                     .observe = progress_observe,
                     .observer = &session->progress}};
    if (job->sink.time_zone)
        clock_adopt_zone(job->sink.time_zone);
    const struct sink_type *type = job->sink.type;
    if (!type->uses_system_authorities || !type->uses_system_authorities(job))
        client_hide_system_authorities();
}

enum outcome engine_run(struct session *session, struct error *err)
{
    struct job *job = session->job;
    struct pipeline *pipeline = &session->pipeline;
    if (!job_source_kind(job)->can_resume && !setting_given(job, "state"))
        take_free_directory(job, pipeline);
    memory_tune_allocator();
    pipeline->dispatcher = dispatcher_start(job, &session->environment, session->stop);
    client_library_start();

    struct monitor *monitor = monitor_start(&pipeline->gauges, job->state);
    struct own_job shown = {job, &pipeline->gauges, monitor};
    struct web_server *web = NULL;
    bool ok = !job->listen.text || (web = web_start(&job->listen, own_job_reply, &shown, err));
    enum outcome outcome =
        record_outcome(session, ok ? make_attempts(session, err) : OUTCOME_FAILED, err);
    web_finish(web);
    monitor_finish(monitor);
    return outcome;
}

void engine_close(struct session *session)
{
    pipeline_close_sink(&session->pipeline);
    dispatcher_finish(session->pipeline.dispatcher);
    side_replication_free(session->pipeline.replication);
    state_close(session->pipeline.state);
    strings_free(&session->frozen);
    strings_free(&session->environment);
    client_library_end();
}
