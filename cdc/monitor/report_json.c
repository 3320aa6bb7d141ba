/* report_json.c: a report as `status --json` and /status give it. */
#include "cdc/monitor/diagnosis.h"
#include "cdc/monitor/pool_graph.h"
#include "common/model/gauges.h"

static void put_figures(cJSON *object, const char *const *names, const uint64_t *figures)
{
    for (size_t i = 0; names[i]; i++)
        json_put_number(object, names[i], figures[i]);
}

static void put_if_known(cJSON *object, const char *key, int64_t figure)
{
    if (figure < 0)
        cJSON_AddNullToObject(object, key);
    else
        json_put_number(object, key, (uint64_t)figure);
}

static void put_counts(const struct counts *counts, cJSON *records, cJSON *stages,
                       cJSON *operations)
{
    put_figures(records,
                (const char *[]){"read", "written", "filtered", "held", "dirty", "discarded", NULL},
                (uint64_t[]){counts_read(counts), counts_written(counts), counts->filtered,
                             counts->held, counts_dirty(counts), counts->discarded});
    put_figures(stages, ROW_ERROR_STAGE_NAMES, counts->dirty);
    for (const char *op = COUNTED_OPS; *op; op++)
        json_put_number(operations, (char[]){*op, '\0'}, counts_for_op(counts, *op));
}

static void put_table(const struct report *report, const struct account *account, cJSON *json)
{
    struct copy_progress copy = report_copy_of(report, account);
    char *label = account_label(account);
    json_put_string(json, "table", label);
    if (account->dropped_tables)
        json_put_number(json, "droppedTables", account->dropped_tables);
    free(label);
    cJSON *stages = cJSON_CreateObject(), *operations = cJSON_CreateObject();
    put_counts(&account->counts, json, stages, operations);
    cJSON_AddItemToObject(json, "stages", stages);
    cJSON_AddItemToObject(json, "operations", operations);
    cJSON *progress = cJSON_AddObjectToObject(json, "copy");
    json_put_string(progress, "state", copy_stage_names[copy.stage]);
    json_put_number(progress, "rows", copy.rows);
    json_put_number(progress, "rowsEstimated", copy.rows_expected);
}

static void put_position(const struct report *report, cJSON *json)
{
    if (!report->position.file[0])
        return (void)cJSON_AddNullToObject(json, "position");
    cJSON *position = cJSON_AddObjectToObject(json, "position");
    json_put_string(position, "file", report->position.file);
    json_put_number(position, "pos", report->position.offset);
    json_put_string(position, "gtids", report->gtids);
}

static void put_diagnoses(const struct report *report, cJSON *json)
{
    struct buffer words = {0};
    cJSON *bottleneck = cJSON_AddObjectToObject(json, "bottleneck"),
          *retention = cJSON_AddObjectToObject(json, "retention");
    json_put_string(bottleneck, "side", bottleneck_names[diagnose_bottleneck(report, &words)]);
    json_put_string(bottleneck, "text", buffer_text(&words));
    words.length = 0;
    put_if_known(retention, "seconds", report_retention_s(report));
    put_if_known(retention, "bytes", report_retention_bytes(report));
    put_if_known(retention, "leftSeconds", diagnose_retention(report, &words));
    json_put_string(retention, "text", buffer_text(&words));
    buffer_free(&words);
}

static void put_live_stats(const struct live_stats *live_stats, cJSON *json)
{
    if (!live_stats->time_ms)
        return (void)cJSON_AddNullToObject(json, "live");
    cJSON *live = cJSON_AddObjectToObject(json, "live");
    cJSON_AddBoolToObject(live, "ready", live_stats->is_ready != 0);
    put_if_known(live, "eventsPerSecond", live_stats->events_per_s);
    put_if_known(live, "bytesPerSecond", live_stats->bytes_per_s);
    put_if_known(live, "readerWaitPercent", live_stats->reader_wait_percent);
    put_if_known(live, "writerWaitPercent", live_stats->writer_wait_percent);
    put_if_known(live, "queuePercent",
                 live_stats->queued_bytes < QUEUE_BYTES
                     ? live_stats->queued_bytes * 100 / QUEUE_BYTES
                     : 100);
    put_if_known(live, "retries", live_stats->retries);
}

static void put_repairs(const struct report *report, cJSON *list)
{
    MAP_EACH(entry, &report->view.registry.tables) {
        const struct table_state *table_state = entry->value;
        if (!table_state->stale)
            continue;
        cJSON *json = json_append_object(list);
        char *name = table_label(table_state->db, table_state->name);
        char *remedy = repair_remedy(&table_state->repair);
        json_put_string(json, "table", name);
        json_put_string(json, "cause", table_state->stale);
        json_put_string(json, "stage", repair_stage(&table_state->repair));
        json_put_string(json, "remedy", remedy);
        free(remedy);
        free(name);
    }
}

static void put_lists(const struct report *report, cJSON *json)
{
    json_put_strings(json, "frozen", &report->frozen);
    json_put_strings(json, "stale", &report->stale);
    put_repairs(report, cJSON_AddArrayToObject(json, "repairs"));
    cJSON *tables = cJSON_AddArrayToObject(json, "tables"),
          *dirty = cJSON_AddArrayToObject(json, "recentDirty"),
          *pools = cJSON_AddArrayToObject(json, "pools");
    MAP_EACH(entry, &report->accounts)
        put_table(report, entry->value, json_append_object(tables));
    for (size_t i = 0; i < report->dirty_objects.count; i++)
        cJSON_AddItemToArray(dirty, cJSON_CreateRaw(report->dirty_objects.items[i]));
    for (size_t i = 0; i < report->view.pools.count; i++)
        if (report->view.pools.items[i]->stage != POOL_CLOSED)
            cJSON_AddItemToArray(pools, pool_to_json(&report->view, report->view.pools.items[i]));
}

cJSON *report_to_json(const struct report *report)
{
    const struct status *status = &report->status;
    const struct scan_progress *scan = &status->scan;
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "name", report->name);
    if (report->worker)
        json_put_string(json, "worker", report->worker);
    json_put_string(json, "phase", phase_names[status->phase]);
    cJSON_AddBoolToObject(json, "running", report->is_running);
    json_put_string(json, "lastError",
                    status->last_error.message[0] ? status->last_error.message : NULL);
    put_position(report, json);
    put_if_known(json, "lagMs", status->lag_ms);
    cJSON *records = cJSON_AddObjectToObject(json, "records"),
          *stages = cJSON_AddObjectToObject(json, "dirty");
    put_counts(&status->counts, records, stages, cJSON_AddObjectToObject(json, "operations"));
    put_figures(cJSON_AddObjectToObject(json, "snapshot"),
                (const char *[]){"rows", "rowsEstimated", "tablesDone", "tables", "lockMs", NULL},
                (uint64_t[]){scan->rows, scan->rows_expected, scan->tables, scan->tables_expected,
                             (scan->lock_us + 999) / 1000});
    put_diagnoses(report, json);
    put_live_stats(&report->live_stats, json);
    put_lists(report, json);
    json_put_string(json, "notShown",
                    report->omission.message[0] ? report->omission.message : NULL);
    return json;
}
