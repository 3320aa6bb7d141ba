/* run.c: tailrace run. Starts the source's thread, runs the pipeline, and records how it ended. */
#include <signal.h>

#include "cdc/base/log.h"
#include "cdc/base/thread.h"
#include "cdc/model/records.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "cli/startup.h"

enum { QUEUE_BYTES = 4 << 20 };

struct run {
    struct capture capture;
    struct pipeline pipeline;
    struct progress progress;
    bool started;
    bool source_ok;
    struct error source_error;
};

static void *run_source(void *argument)
{
    struct run *run = argument;
    mysql_thread_init();
    run->source_ok = capture_run(&run->capture, &run->source_error);
    queue_close(run->pipeline.queue);
    mysql_thread_end();
    return NULL;
}

static bool execute(struct run *run, struct error *err)
{
    if (!startup(&run->capture, &run->pipeline, err))
        return false;
    run->started = true;
    progress_start(&run->progress, &run->pipeline.status,
                   run->capture.job->sink.kind == SINK_STDOUT);
    pthread_t thread;
    thread_start(&thread, run_source, run);
    bool delivered = pipeline_run(&run->pipeline, err);
    pthread_join(thread, NULL);
    log_status_line("");
    if ((delivered || err->kind == ERROR_CANCELLED) && !run->source_ok)
        *err = run->source_error;
    return delivered && run->source_ok;
}

static bool is_stop(const struct error *err)
{
    return err->kind == ERROR_CANCELLED || err->kind == ERROR_SINK_CLOSED;
}

/* Changes nothing but the status: the progress stays that of the last commit. */
static bool record_outcome(struct pipeline *pipeline, const struct job *job, bool ok,
                           struct error *err)
{
    struct status *status = &pipeline->status;
    status->phase = ok ? PHASE_FINISHED : is_stop(err) ? PHASE_STOPPED : PHASE_FAILED;
    status->finished_once |= ok;
    status->lag_ms = ok && job->mode != MODE_SNAPSHOT ? 0 : LAG_UNKNOWN;
    if (status->phase == PHASE_FAILED)
        status->last_error = *err;
    if (!pipeline->state || (!ok && err->kind == ERROR_OTHER_JOB))
        return ok;
    state_discard(pipeline->state);
    state_put_json(pipeline->state, RECORD_STATUS, status_to_json(status));
    /* A failure to record a failure must not hide it. */
    return state_commit(pipeline->state, ok ? err : &(struct error){0}) && ok;
}

static int exit_code(const struct job *job, bool ok, const struct error *err, int signal_number)
{
    if (ok)
        return EXIT_OK;
    if (!is_stop(err))
        return exit_with(err);
    if (!job_has_end(job))
        return EXIT_OK;
    return EXIT_SIGNAL + (err->kind == ERROR_SINK_CLOSED ? SIGPIPE : signal_number);
}

int command_run(struct invocation *invocation)
{
    const struct job *job = &invocation->job;
    struct run run = {.pipeline = {.queue = queue_new(QUEUE_BYTES),
                                   .cancel = cancel_new(),
                                   .on_truncate = job->sink.on_truncate,
                                   .observe = progress_observe,
                                   .observer = &run.progress}};
    struct pipeline *pipeline = &run.pipeline;
    struct signals *signals = signals_watch(pipeline->cancel);
    client_library_start();
    capture_init(&run.capture, job, pipeline->queue, pipeline->cancel);

    struct error err = {0};
    bool ok = record_outcome(pipeline, job, execute(&run, &err), &err);
    if (run.started && (ok || err.kind != ERROR_SINK_CLOSED))
        progress_summarise(&run.progress, &pipeline->status, &pipeline->bookmark,
                           run.capture.lock_us);

    if (pipeline->sink)
        pipeline->sink->ops->close(pipeline->sink);
    capture_free(&run.capture);
    state_close(pipeline->state);
    int code = exit_code(job, ok, &err, signals_finish(signals));
    queue_free(pipeline->queue);
    cancel_free(pipeline->cancel);
    client_library_end();
    return code;
}
