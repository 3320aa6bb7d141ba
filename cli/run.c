/* run.c: tailrace run. Has the engine run the job, prints a summary, and picks the exit code. */
#include "cdc/cluster/job_folder.h"
#include "cdc/engine/engine.h"
#include "cdc/monitor/balance.h"
#include "cli/commands.h"
#include "cli/signals.h"
#include "common/base/log.h"
#include "common/base/number.h"
#include "common/config/scalars.h"
#include "common/model/table_registry.h"

#include <signal.h>

static void summarise(const struct session *session)
{
    const struct pipeline *pipeline = &session->pipeline;
    uint64_t unlogged = pipeline->sampling.unlogged;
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
    size_t failed = dispatcher_count_failed(session->pipeline.dispatcher);
    char *frozen = strings_join(&session->frozen, ", ");
    if (session->frozen.count)
        log_warning("still frozen: %.600s. See 'tailrace pool show' and 'tailrace thaw'", frozen);
    if (failed)
        log_warning("%zu task%s failed. See 'tailrace pool show'", failed,
                    failed == 1 ? " has" : "s have");
    free(frozen);
}

/* Reads the stale tables from the last checkpoint. */
static bool describe_stale(const struct session *session, struct strings *lines, struct error *err)
{
    struct map records = {0};
    struct table_registry registry = {0};
    struct state *state = session->pipeline.state;
    bool ok =
        !state || (state_load(state, &records, err) && registry_load(&registry, &records, err));
    registry_describe_stale(&registry, lines);
    registry_free(&registry);
    map_free(&records, free);
    return ok;
}

static int exit_code_if_finished(const struct session *session, bool has_stale_tables)
{
    if (session->frozen.count)
        return EXIT_FROZEN;
    if (has_stale_tables)
        return EXIT_STALE;
    return session->pipeline.status.phase == PHASE_FINISHED_DIRTY
               ? (int)session->job->error_limit.exit_code
               : EXIT_OK;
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
    struct session session;
    struct cancel *stop = cancel_new(NULL);
    engine_init(&session, job, (uint64_t)given_epoch, stop);
    struct signals *signals = signals_watch(stop);
    enum outcome outcome = engine_run(&session, &err);
    bool has_lost_reader = outcome == OUTCOME_STOPPED && err.kind == ERROR_SINK_CLOSED;
    struct strings stale = {0};
    if (session.has_started && !has_lost_reader) {
        summarise(&session);
        summarise_pools(&session);
        bool is_finished = outcome == OUTCOME_FINISHED;
        if (!describe_stale(&session, &stale, is_finished ? &err : &(struct error){0}) &&
            is_finished)
            outcome = OUTCOME_FAILED;
    }
    for (size_t i = 0; i < stale.count; i++)
        log_warning("%s", stale.items[i]);
    int code = exit_code_if_finished(&session, stale.count > 0);
    strings_free(&stale);
    engine_close(&session);
    int signal_number = signals_finish(signals);
    cancel_free(stop);
    if (outcome == OUTCOME_STOPPED)
        return job_has_end(job) ? EXIT_SIGNAL + (has_lost_reader ? SIGPIPE : signal_number)
                                : EXIT_OK;
    return outcome == OUTCOME_FAILED ? exit_with(&err) : code;
}
