#include "cdc/check/verify.h"

#include "cdc/capture/capture.h"
#include "cdc/capture/table_sync.h"
#include "cdc/check/recent_changes.h"
#include "common/base/log.h"
#include "common/config/source_kind.h"
#include "common/model/records.h"
#include "common/state/lookup.h"
#include "common/state/state.h"
#include "sinks/sinks.h"

struct verification {
    const struct job *job;
    const struct verify_scope *scope;
    verify_report *report;
    void *context;
    struct capture capture;
    struct table_reader *target;
    struct map records, listing;
    struct table_registry registry;
    struct table_plan table_plan;
    struct comparisons comparisons;
    struct position since; /* from which changes are in flight; none without a binlog */
};

/* Without a state directory here, the job counts as running unless its last checkpoint closed the
 * sink. */
static bool is_running(const struct verification *verify)
{
    struct state *state = state_exists(verify->job->state)
                              ? state_observe(verify->job->state, &(struct error){0})
                              : NULL;
    cJSON *checkpoint = records_parse(&verify->records, RECORD_SINK);
    bool runs = state ? state_is_in_use(state)
                      : checkpoint && !json_get_bool(checkpoint, CHECKPOINT_CLOSED);
    cJSON_Delete(checkpoint);
    state_close(state);
    return runs;
}

/* Finds the position from which changes are in flight. For a stopped job that is the binlog's end,
 * so what it has yet to deliver counts as a difference. */
static bool find_window(struct verification *verify, struct error *err)
{
    struct source *source = &verify->capture.source;
    struct position saved =
        records_resume_offset(&verify->records, RECORD_POSITION, NULL).transaction;
    if (!server_binlog_end(&source->server, source->control, &verify->since, err)) {
        verify->since = (struct position){0};
        return err->kind != ERROR_TRANSIENT;
    }
    if (saved.file[0] && (verify->scope->window || is_running(verify)))
        verify->since = saved;
    else if (saved.file[0] && verify->job->mode != MODE_SNAPSHOT)
        log_info("the job is not running, so changes after %s count as differences",
                 position_text(&saved).text);
    return true;
}

static bool prepare(struct verification *verify, struct error *err)
{
    struct source *source = &verify->capture.source;
    if (!source_open(source, err) ||
        !verify->target->ops->read_state(verify->target, &verify->records, err) ||
        !registry_load(&verify->registry, &verify->records, err) || !find_window(verify, err) ||
        !catalog_list(source, true, &verify->listing, err))
        return false;
    for (size_t i = 0; i < source->selection.include.count; i++)
        if (!table_sync_check_pattern(source, source->selection.include.items[i], &verify->listing,
                                      err))
            return false;
    MAP_EACH(entry, &verify->listing) {
        const struct table *table = ((const struct listed *)entry->value)->table;
        registry_add(&source->registry, table->db, table->name, true);
    }
    struct findings findings = {0};
    struct router *router = verify->comparisons.router =
        router_new(verify->job, source->server.fold_names);
    struct plan_input from = {verify->job,      source,           router,
                              &verify->listing, &verify->records, true};
    bool ok = table_plan_take(&verify->table_plan, &from, &findings, err) &&
              findings_enforce(&findings, err);
    findings_free(&findings);
    return ok;
}

static void discard_log(void *context, enum log_level level, const char *text)
{
    (void)context, (void)level, (void)text;
}

static bool discount_in_flight(struct verification *verify, struct error *err)
{
    if (verify->scope->window == WINDOW_NONE || !comparisons_have_failed(&verify->comparisons))
        return true;
    struct map unlogged = {0};
    log_divert(discard_log, NULL); /* warnings of stale tables are the job's to give */
    bool ok = verify->since.file[0]
                  ? recent_changes_read(verify->job, &verify->since, comparisons_mark_in_flight,
                                        &verify->comparisons, &unlogged, err)
                  : error_set(err, ERROR_SETUP, "there is no position to be had");
    log_divert(NULL, NULL);
    if (verify->scope->window == WINDOW_IF_RUNNING)
        comparisons_mark_unlogged(&verify->comparisons, &unlogged);
    map_free(&unlogged, free);
    if (verify->comparisons.has_target_error) {
        *err = verify->comparisons.target_error;
        return false;
    }
    if (ok || err->kind == ERROR_TRANSIENT)
        return ok;
    log_warning("some differences may be changes in flight, since the binlog cannot tell: %s",
                err->message);
    return true;
}

static bool report_all(struct verification *verify, bool *is_equal, struct error *err)
{
    *is_equal = true;
    MAP_EACH(entry, &verify->comparisons.by_target) {
        const struct comparison *comparison = entry->value;
        if (!verify->report(verify->context, comparison, verify->comparisons.row_diff, err))
            return false;
        *is_equal &= !comparison_has_failed(comparison);
    }
    return true;
}

static bool run(struct verification *verify, bool *is_equal, struct error *err)
{
    struct comparisons *comparisons = &verify->comparisons;
    *comparisons = (struct comparisons){.job = verify->job,
                                        .target = verify->target,
                                        .source = &verify->capture.source,
                                        .listing = &verify->listing,
                                        .skipped = &verify->scope->skipped};
    return (comparisons->row_diff = row_diff_new(err)) && prepare(verify, err) &&
           comparisons_run(comparisons, &verify->table_plan, &verify->registry, err) &&
           discount_in_flight(verify, err) && report_all(verify, is_equal, err);
}

bool verify_job(struct job *job, const struct verify_scope *scope, verify_report *report,
                void *context, bool *is_equal, struct error *err)
{
    if (!job_source_kind(job)->mirrors_tables)
        return error_set(
            err, ERROR_SETUP,
            "verify compares tables, and this job has queries. For a DataX job, add --mode "
            "initial");
    if (!job->sink.type->writes_tables)
        return error_set(err, ERROR_SETUP,
                         "verify compares a database with the source: give the job's mysql://, "
                         "postgresql:// or clickhouse:// sink");
    struct verification verify = {.job = job, .scope = scope, .report = report, .context = context};
    struct cancel *cancel = cancel_new(NULL);
    client_library_start();
    capture_init(&verify.capture, verify.job, NULL, cancel);
    verify.target = job->sink.type->new_reader(job, cancel);
    bool ok = sink_complete_routes(job, cancel, err) && run(&verify, is_equal, err);
    comparisons_free(&verify.comparisons);
    row_diff_free(verify.comparisons.row_diff);
    router_free(verify.comparisons.router);
    table_plan_free(&verify.table_plan);
    registry_free(&verify.registry);
    catalog_list_free(&verify.listing);
    map_free(&verify.records, free);
    verify.target->ops->close(verify.target);
    capture_free(&verify.capture);
    cancel_free(cancel);
    client_library_end();
    return ok;
}
