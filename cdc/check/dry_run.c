#include "cdc/check/dry_run.h"

#include "cdc/capture/table_sync.h"
#include "cdc/check/check_cascades.h"
#include "cdc/check/check_source.h"
#include "cdc/check/check_values.h"
#include "cdc/engine/job_record.h"
#include "cdc/monitor/web/server.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/config/source_kind.h"
#include "common/model/records.h"
#include "common/state/lookup.h"
#include "common/state/requests.h"
#include "common/state/status.h"
#include "sinks/database/target_database.h"
#include "sinks/sinks.h"
#include "snapshot/queries.h"
#include "snapshot/reader.h"

struct check {
    const struct job *job;
    struct cancel *cancel;
    struct capture capture;
    struct ownership ownership;
    struct sink *sink;
    struct map records, listing;
    struct table_plan table_plan;
    struct findings findings;
    cJSON *plan;
    bool is_running; /* another process has the state directory */
};

/* What a run would log is a finding too. */
static void take_log(void *findings, enum log_level level, const char *text)
{
    findings_add(findings, level == LOG_INFO ? VERDICT_PASS : VERDICT_WARN, "job", "%s", text);
}

static void check_directory(struct check *check)
{
    const char *directory = check->job->state;
    struct error err;
    int cause = file_probe_directory(directory, true);
    if (cause)
        findings_add(&check->findings, VERDICT_FAIL, "state",
                     "cannot use %s as the state directory: %s. Choose another with --state",
                     directory, strerror(cause));
    else
        findings_add(&check->findings, VERDICT_PASS, "state", "the directory %s can be written",
                     directory);
    if (cause || !state_exists(directory))
        return;
    struct state *state = state_observe(directory, &err);
    findings_judge(&check->findings, "state",
                   state && state_load(state, &check->records, &err) &&
                       records_check(&check->records, &err),
                   &err, NULL);
    check->is_running = state && state_is_in_use(state);
    if (check->is_running)
        findings_add(&check->findings, VERDICT_WARN, "state",
                     "a tailrace is running with %s, so another cannot. Stop it first", directory);
    state_close(state);
    struct requests requests = {0};
    requests_read(&requests, &check->records);
    if (requests.reset || records_are_of_queries(&check->records))
        map_free(&check->records, free);
    requests_free(&requests);
}

static void check_name(struct check *check)
{
    cJSON *saved = records_parse(&check->records, RECORD_JOB);
    const char *name = json_get_string(saved, "name"), *mode = json_get_string(saved, "mode");
    if (name && !text_equal(name, check->job->name))
        findings_add(
            &check->findings, VERDICT_FAIL, "state",
            "the state in %s is of the job %s. Use that name, or give this job its own --state",
            check->job->state, name);
    if (mode && check->job->mode == MODE_SNAPSHOT && !text_equal(mode, "snapshot"))
        findings_add(&check->findings, VERDICT_FAIL, "state",
                     "the state is of a job in mode %s. Give this one its own --state and --name",
                     mode);
    check->table_plan.afresh =
        check->job->mode == MODE_SNAPSHOT && records_status(&check->records).finished_once;
    check->table_plan.begins_load =
        check->job->mode != MODE_TAIL && (!saved || check->table_plan.afresh);
    cJSON_Delete(saved);
}

static void check_stale(struct check *check)
{
    struct table_registry registry = {0};
    struct strings lines = {0};
    struct error err;
    if (findings_judge(&check->findings, "state", registry_load(&registry, &check->records, &err),
                       &err, NULL))
        registry_describe_stale(&registry, &lines);
    for (size_t i = 0; i < lines.count; i++)
        findings_add(&check->findings, VERDICT_WARN, "state", "%s", lines.items[i]);
    strings_free(&lines);
    registry_free(&registry);
}

/* If the sink holds the state, its records replace those from the directory. */
static void open_sink(struct check *check)
{
    struct error err;
    struct map in_sink = {0};
    cJSON *checkpoint = records_parse(&check->records, RECORD_SINK);
    struct sink_request request = {.job = check->job,
                                   .cancel = check->cancel,
                                   .ownership = &check->ownership,
                                   .checkpoint = checkpoint,
                                   .records = &check->records,
                                   .afresh = check->job->mode == MODE_SNAPSHOT,
                                   .is_trial = true,
                                   .is_overtaken = check->is_running};
    struct sink *sink = check->sink = sink_open(&request, &err);
    bool ok =
        sink && (!sink->has_state_store || sink->ops->state_store->recall(sink, &in_sink, &err));
    findings_judge(&check->findings, "sink", ok, &err, NULL);
    findings_judge(&check->findings, "state",
                   job_record_check_owner(check->job, &check->records, &in_sink, &err), &err, NULL);
    if (map_get(&in_sink, RECORD_SINK)) {
        map_free(&check->records, free);
        check->records = in_sink;
    } else {
        if (ok && sink->has_state_store && json_get_bool(checkpoint, CHECKPOINT_HOLDS_STATE))
            findings_add(&check->findings, VERDICT_FAIL, "state",
                         "the sink no longer has the state that %s mirrors. To start again, run: "
                         "tailrace reset --yes",
                         check->job->state);
        map_free(&in_sink, free);
    }
    cJSON_Delete(checkpoint);
}

static void plan_table(struct check *check, struct connection *read_connection,
                       const struct planned_table *planned)
{
    const struct listed *listed = map_get(&check->listing, planned->source->id);
    uint64_t chunks = read_connection ? check_table(&check->capture, read_connection, planned,
                                                    listed, &check->findings)
                                      : 1;
    uint64_t channels = (uint64_t)check->job->speed.channel;
    bool copies = check->job->mode != MODE_TAIL;
    struct buffer name = {0};
    cJSON *json = json_append_object(check->plan);
    buffer_printf(&name, "%s.%s", planned->source->db, planned->source->name);
    json_put_string(json, "table", buffer_text(&name));
    const struct table *routed = planned->table;
    char *to = driver_of(check->job) ? target_label(driver_of(check->job), routed->db, routed->name)
                                     : table_label(routed->db, routed->name);
    json_put_string(json, "to", routed->topic ? routed->topic : to);
    free(to);
    json_put_number(json, "rowsEstimated", listed->rows);
    json_put_number(json, "splits", copies ? chunks : 0);
    json_put_number(json, "channels",
                    !copies                  ? 0
                    : !listed->has_read_view ? 1
                    : chunks < channels      ? chunks
                                             : channels);
    buffer_free(&name);
}

static void plan_tables(struct check *check)
{
    struct source *source = &check->capture.source;
    struct error err;
    struct router *router = router_new(check->job, source->server.fold_names);
    struct plan_input from = {check->job, source, router, &check->listing, &check->records, true};
    findings_judge(&check->findings, "source",
                   table_plan_take(&check->table_plan, &from, &check->findings, &err), &err, NULL);
    router_free(router);
}

static void check_queries(struct check *check)
{
    struct error err;
    findings_judge(&check->findings, "source",
                   queries_describe(check->job, &check->capture.source, &check->listing, &err),
                   &err, "the server accepts every query");
    plan_tables(check);
    for (size_t i = 0; i < check->table_plan.count; i++)
        plan_table(check, NULL, &check->table_plan.items[i]);
}

static void check_source(struct check *check)
{
    struct source *source = &check->capture.source;
    struct error err;
    if (!findings_judge(&check->findings, "source", source_open(source, &err), &err, NULL)) {
        connection_close(source->control);
        source->control = NULL;
        return;
    }
    findings_add(&check->findings, VERDICT_PASS, "source", "connected to %s as %s%s",
                 source->server.version_text, source->control->account,
                 mysql_get_ssl_cipher(source->control->mysql) ? ", with TLS" : "");
    check_server(&check->capture, &check->records, &check->findings);
    if (!check_selection(&check->capture, &check->listing, &check->findings))
        return;
    if (check->job->mode == MODE_SNAPSHOT)
        findings_judge(&check->findings, "source",
                       table_sync_check_unlisted(source, &check->records, &check->listing, &err),
                       &err, NULL);
    plan_tables(check);
    struct connection *read_connection = reader_connect(source, &err);
    findings_judge(&check->findings, "source", read_connection, &err, NULL);
    for (size_t i = 0; read_connection && i < check->table_plan.count; i++)
        plan_table(check, read_connection, &check->table_plan.items[i]);
    connection_close(read_connection);
    check_values(&check->capture, check->cancel, &check->table_plan, &check->findings);
    check_cascades(&check->capture, &check->table_plan, &check->findings);
}

struct dry_run dry_run_job(struct job *job)
{
    struct check check = {.job = job,
                          .cancel = cancel_new(NULL),
                          .ownership = ownership_new(0),
                          .plan = cJSON_CreateArray()};
    struct queue *queue = queue_new(1);
    client_library_start();
    capture_init(&check.capture, check.job, queue, check.cancel);
    log_divert(take_log, &check.findings);
    check_directory(&check);
    open_sink(&check);
    check_name(&check);
    check_stale(&check);
    struct error err;
    /* This is only a warning, since the address may be in use by a running instance of this job. */
    if (check.job->listen.text && !web_can_listen(&check.job->listen, &err))
        findings_add(&check.findings, VERDICT_WARN, "listen", "%s", err.message);
    if (findings_judge(&check.findings, "sink", sink_complete_routes(job, check.cancel, &err), &err,
                       NULL))
        (job_source_kind(check.job)->mirrors_tables ? check_source : check_queries)(&check);
    if (check.sink) {
        sink_validate(check.sink, &check.table_plan, &check.capture.source, true, &check.findings);
        check.sink->ops->close(check.sink);
    }
    log_divert(NULL, NULL);
    struct dry_run result = {check.findings, check.plan, check.table_plan.count};
    table_plan_free(&check.table_plan);
    catalog_list_free(&check.listing);
    map_free(&check.records, free);
    capture_free(&check.capture);
    queue_free(queue);
    cancel_free(check.cancel);
    client_library_end();
    return result;
}

void dry_run_free(struct dry_run *result)
{
    cJSON_Delete(result->plan);
    findings_free(&result->findings);
}
