/* run.c: tailrace run. Makes attempts until one ends the job, and records how it ended. */
#include "cdc/engine/attempt.h"
#include "cdc/monitor/balance.h"
#include "cdc/monitor/web/job_routes.h"
#include "cdc/tasks/child.h"
#include "cli/commands.h"
#include "cli/signals.h"
#include "cli/worker/folder.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/number.h"
#include "common/config/scalars.h"
#include "common/model/records.h"
#include "common/mysql/client.h"

#include <inttypes.h>
#include <signal.h>

enum { FIRST_DELAY_MS = 250, ATTEMPTS_WITH_AN_END = 8 };

static bool is_stop(const struct error *err)
{
    return err->kind == ERROR_CANCELLED || err->kind == ERROR_SINK_CLOSED;
}

/* Changes nothing but the status: the progress stays that of the last commit. */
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

/* A new job that cannot connect has most likely been given a wrong address. */
static int64_t most_attempts(const struct session *session)
{
    const struct job *job = session->job;
    if (job->retry.max_attempts)
        return job->retry.max_attempts;
    return !session->is_established ? 1 : job_has_end(job) ? ATTEMPTS_WITH_AN_END : INT64_MAX;
}

static bool back_off(struct session *session, int64_t failures, struct error *err)
{
    if (!cancel_check(session->stop, err))
        return false;
    if (job_has_queries(session->job) && session->has_started && !job_can_repeat(session->job))
        return error_wrap(err, "not trying again, since the rows that were written would repeat");
    if (failures >= most_attempts(session))
        return failures > 1 && error_wrap(err, "giving up after %" PRId64 " attempts", failures);
    int64_t delay_ms = (int64_t)FIRST_DELAY_MS << (failures < 30 ? failures - 1 : 30);
    if (delay_ms > session->job->retry.max_delay_ms)
        delay_ms = session->job->retry.max_delay_ms;
    session->pipeline.gauges.retries++;
    log_warning("retrying in %.2f s: %s", (double)delay_ms / 1e3, err->message);
    return record_phase(&session->pipeline, PHASE_RETRYING, LAG_UNKNOWN, err, err) &&
           cancel_sleep(session->stop, delay_ms, err);
}

/* Fails, with the pipeline's has_request set, if one comes meanwhile. */
static bool await_commands(struct session *session, struct error *err)
{
    enum { LOOK_MS = 200, LOOKS_IN_SILENCE = 5 };
    struct pipeline *pipeline = &session->pipeline;
    for (int64_t looks = 1; !dispatcher_await_rest(session->dispatcher, LOOK_MS); looks++) {
        if (looks == LOOKS_IN_SILENCE)
            log_info("waiting for the commands of tasks and alerts");
        lock_show_life(state_lock(pipeline->state));
        if ((pipeline->has_request = state_has_record(pipeline->state, RECORD_REQUEST)))
            return error_set(err, ERROR_CANCELLED, "stopped on request");
        if (!cancel_check(session->stop, err))
            return false;
    }
    return !dispatcher_has_cut_off(session->dispatcher) || cancel_check(session->stop, err);
}

static bool persist(struct session *session, struct error *err)
{
    for (int64_t failures = 0;;) {
        bool has_advanced;
        if (attempt_run(session, &has_advanced, err) && await_commands(session, err))
            return true;
        failures = has_advanced && !job_has_queries(session->job) ? 0 : failures;
        bool goes_on = err->kind == ERROR_TRANSIENT
                           ? back_off(session, ++failures, err)
                           : err->kind == ERROR_CANCELLED && session->pipeline.has_request &&
                                 !cancel_is_requested(session->stop);
        if (!goes_on)
            return false;
    }
}

static bool record_outcome(struct session *session, bool ok, struct error *err)
{
    struct pipeline *pipeline = &session->pipeline;
    if (ok)
        return record_phase(pipeline,
                            counts_dirty(&pipeline->status.counts) ? PHASE_FINISHED_DIRTY
                                                                   : PHASE_FINISHED,
                            session->job->mode == MODE_SNAPSHOT ? LAG_UNKNOWN : 0, NULL, err);
    bool has_moved = session->has_worker && session->ownership.is_superseded;
    if (!is_stop(err) && !has_moved)
        dispatcher_alert(session->dispatcher,
                         alert_new(err->kind == ERROR_LIMIT ? "breach" : "failure", err->message));
    /* A failure to record a failure must not hide it. */
    if ((err->kind != ERROR_OTHER_JOB && session->has_attempted) || session->has_started)
        record_phase(pipeline, is_stop(err) ? PHASE_STOPPED : PHASE_FAILED, LAG_UNKNOWN,
                     is_stop(err) ? NULL : err, &(struct error){0});
    return false;
}

static void summarise(const struct session *session)
{
    const struct pipeline *pipeline = &session->pipeline;
    uint64_t unlogged = session->sampling.unlogged;
    if (unlogged)
        log_warning("%s more dirty record%s not logged; 'tailrace dirty list' has them all",
                    group_digits(unlogged).text, unlogged == 1 ? " was" : "s were");
    progress_summarise(&session->progress, &pipeline->status, &pipeline->resume_offset,
                       session->lock_us);
    struct map records = {0}, accounts = {0};
    struct strings lines = {0};
    if (pipeline->state &&
        (counts_dirty(&pipeline->status.counts) || pipeline->status.counts.discarded ||
         pipeline->status.counts.held) &&
        state_load(pipeline->state, &records, &(struct error){0}))
        accounts_load(&accounts, &records);
    balance_describe(&accounts, &lines);
    map_free(&accounts, account_free);
    for (size_t i = 0; i < lines.count; i++)
        log_info("%s", lines.items[i]);
    strings_free(&lines);
    map_free(&records, free);
}

static void summarise_pools(const struct session *session)
{
    size_t failed = dispatcher_count_failed(session->dispatcher);
    char *frozen = strings_join(&session->frozen, ", ");
    if (session->frozen.count)
        log_warning("still frozen: %.600s. See 'tailrace pool show' and 'tailrace thaw'", frozen);
    if (failed)
        log_warning("%zu task%s failed. See 'tailrace pool show'", failed,
                    failed == 1 ? " has" : "s have");
    free(frozen);
}

static int exit_code(const struct session *session, bool ok, const struct error *err,
                     int signal_number)
{
    const struct job *job = session->job;
    if (ok && session->frozen.count)
        return EXIT_FROZEN;
    if (ok)
        return session->pipeline.status.phase == PHASE_FINISHED_DIRTY
                   ? (int)job->error_limit.exit_code
                   : EXIT_OK;
    if (!is_stop(err))
        return exit_with(err);
    if (!job_has_end(job))
        return EXIT_OK;
    return EXIT_SIGNAL + (err->kind == ERROR_SINK_CLOSED ? SIGPIPE : signal_number);
}

/* Runs of one job of queries may overlap, as with other variables. */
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

/* Held changes are as the source gave them, so they could show what the job keeps from Kafka. */
static struct side_replication *side_replication_for(const struct job *job, bool has_worker)
{
    enum { MESSAGE_BYTES = 1000000, MARGIN_BYTES = 400 };
    if (job->sink.kind != SINK_KAFKA || !sink_holds_state(job))
        return NULL;
    uint64_t most;
    if (!parse_unsigned(map_get(&job->sink.properties, "message.max.bytes"), &most) ||
        most > MESSAGE_BYTES)
        most = MESSAGE_BYTES;
    return side_replication_new(&(struct side_replication_terms){
        job->state, has_worker, job_withholds(job), most - MARGIN_BYTES});
}

int command_run(struct invocation *invocation)
{
    struct job *job = &invocation->job;
    const char *epoch = map_get(&invocation->options, "--rank");
    struct error err = {0};
    int64_t given_epoch = 0;
    if (epoch &&
        !(scalar_number(epoch, 1, INT64_MAX, &given_epoch, &err) && job_check_movable(job, &err))) {
        error_prefix(&err, "--rank");
        return exit_with(&err);
    }
    if (job->dry_run)
        return command_check(invocation);
    struct session session = {
        .job = job,
        .unresolved = job,
        .stop = cancel_new(NULL),
        .ownership = ownership_new((uint64_t)given_epoch),
        .has_worker = epoch != NULL,
        .pipeline = {.job = job,
                     .replication = side_replication_for(job, epoch != NULL),
                     .pace = {.events_per_s = job->speed.record, .bytes_per_s = job->speed.byte},
                     .observe = progress_observe,
                     .observer = &session.progress}};
    struct pipeline *pipeline = &session.pipeline;
    struct strings environment = child_environment(); /* as the user has set it */
    if (job->sink.time_zone)
        clock_adopt_zone(job->sink.time_zone);
    /* librdkafka may verify its brokers against them, and libpq with PGSSLROOTCERT=system. */
    if (!map_get(&job->sink.properties, "security.protocol") && job->sink.kind != SINK_POSTGRESQL)
        client_hide_system_authorities();
    struct signals *signals = signals_watch(session.stop);
    if (job_has_queries(job) && !setting_given(job, "state"))
        take_free_directory(job, pipeline);
    session.dispatcher = dispatcher_start(job, &environment, session.stop);
    client_library_start();

    struct monitor *monitor = monitor_start(&pipeline->gauges, job->state);
    struct own_job shown = {job, &pipeline->gauges, monitor};
    struct web_server *web = NULL;
    bool ok = (!job->listen.text || (web = web_start(&job->listen, own_job_reply, &shown, &err))) &&
              persist(&session, &err);
    ok = record_outcome(&session, ok, &err);
    web_finish(web);
    monitor_finish(monitor);
    if (session.has_started && (ok || err.kind != ERROR_SINK_CLOSED)) {
        summarise(&session);
        summarise_pools(&session);
    }

    pipeline_close_sink(pipeline);
    dispatcher_finish(session.dispatcher);
    side_replication_free(pipeline->replication);
    state_close(pipeline->state);
    int code = exit_code(&session, ok, &err, signals_finish(signals));
    strings_free(&session.frozen);
    strings_free(&environment);
    cancel_free(session.stop);
    client_library_end();
    return code;
}
