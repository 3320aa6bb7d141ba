#include "cdc/monitor/web/metrics.h"

#include "cdc/monitor/diagnosis.h"
#include "cdc/monitor/pool_graph.h"
#include "common/base/version.h"
#include "common/model/gauges.h"

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void begin(struct exposition *page, const char *metric, const char *help)
{
    page->metric = metric;
    if ((page->out = map_get(&page->families, metric)))
        return;
    map_put(&page->families, metric, page->out = memory_zeroed(1, sizeof *page->out));
    buffer_printf(page->out, "# HELP tailrace_%s %s\n# TYPE tailrace_%s %s\n", metric, help, metric,
                  strstr(metric, "_total") ? "counter" : "gauge");
}

static void add_label(struct buffer *out, char before, const char *name, const char *value)
{
    buffer_printf(out, "%c%s=\"", before, name);
    for (; *value; value++) {
        if (strchr("\\\"\n", *value))
            buffer_add_char(out, '\\');
        buffer_add(out, *value == '\n' ? "n" : value, 1);
    }
    buffer_add_char(out, '"');
}

/* `labels` are names and values in turn, or NULL. The job's label is `name`, since Prometheus sets
 * `job` itself. */
static void add_sample(struct exposition *page, const char *const *labels, double value)
{
    buffer_printf(page->out, "tailrace_%s", page->metric);
    add_label(page->out, '{', "name", page->report->name);
    for (; labels && *labels; labels += 2)
        add_label(page->out, ',', labels[0], labels[1]);
    buffer_printf(page->out, "} %.15g\n", value);
}

/* A negative value means that it is not known, and gives no sample. */
static void add_single(struct exposition *page, const char *metric, double value, const char *help)
{
    begin(page, metric, help);
    if (value >= 0)
        add_sample(page, NULL, value);
}

static void add_health(struct exposition *page)
{
    const struct report *report = page->report;
    struct buffer words = {0};
    begin(page, "info", "Always 1, with the program's version.");
    add_sample(page, LABELS("version", VERSION), 1);
    begin(page, "phase", "1 for the job's phase, and 0 for each other.");
    for (enum phase phase = 0; phase_names[phase]; phase++)
        add_sample(page, LABELS("phase", phase_names[phase]), phase == report->status.phase);
    add_single(page, "ready", (double)report->live_stats.is_ready,
               "Whether the source and the sink are connected.");
    add_single(page, "retries_total", (double)report->live_stats.retries,
               "Attempts that have followed a failure.");
    add_single(page, "lag_seconds", (double)report->status.lag_ms / 1e3,
               "From the newest delivered commit to its delivery.");
    add_single(page, "binlog_retention_seconds", (double)report_retention_s(report),
               "How long the server keeps its binlog.");
    add_single(page, "binlog_retention_bytes", (double)report_retention_bytes(report),
               "The most binlog that the server keeps.");
    add_single(page, "binlog_retention_left_seconds", (double)diagnose_retention(report, &words),
               "At least how long the server will still keep the position.");
    buffer_free(&words);
}

static void add_flow(struct exposition *page)
{
    const struct live_stats *live_stats = &page->report->live_stats;
    add_single(page, "written_bytes_total", (double)live_stats->bytes,
               "Bytes given to the sink, before any compression.");
    add_single(page, "queue_bytes", (double)live_stats->queued_bytes,
               "What waits between the reader and the writer.");
    add_single(page, "queue_capacity_bytes", QUEUE_BYTES, "Where the reader begins to wait.");
    add_single(page, "reader_wait_seconds_total", (double)live_stats->reader_wait_us / 1e6,
               "Time that the reader has waited for the writer.");
    add_single(page, "writer_wait_seconds_total", (double)live_stats->writer_wait_us / 1e6,
               "Time that the writer has waited for the reader.");
    add_single(page, "throttle_wait_seconds_total", (double)live_stats->pace_wait_us / 1e6,
               "Time that the writer has waited for the speed limit.");
}

static void add_snapshot(struct exposition *page)
{
    const struct scan_progress *scan = &page->report->status.scan;
    add_single(page, "snapshot_rows", (double)scan->rows, "Rows that the copy has read.");
    add_single(page, "snapshot_rows_estimated", (double)scan->rows_expected,
               "The server's estimate of all its rows.");
    add_single(page, "snapshot_tables_done", (double)scan->tables, "Tables that are copied.");
    add_single(page, "snapshot_tables", (double)scan->tables_expected, "Tables in the copy.");
    add_single(page, "snapshot_lock_seconds", (double)scan->lock_us / 1e6,
               "How long the copy's lock was held.");
}

/* Dots in the database's name are escaped, since two tables must never share a series. */
static char *series_name(const char *db, const char *table)
{
    struct buffer name = {0};
    for (const char *c = db; *c; c++)
        buffer_printf(&name, "%s%c", strchr(".\\", *c) ? "\\" : "", *c);
    buffer_printf(&name, ".%s", table);
    return buffer_take(&name);
}

static void add_events(struct exposition *page)
{
    begin(page, "events_total", "Events written, by source table and operation.");
    MAP_EACH(entry, &page->report->accounts) {
        const struct account *account = entry->value;
        char *table = account->dropped_tables ? account_label(account)
                                              : series_name(account->db, account->name);
        for (const char *op = COUNTED_OPS; *op; op++)
            add_sample(page, LABELS("table", table, "op", (char[]){*op, '\0'}),
                       (double)counts_for_op(&account->counts, *op));
        free(table);
    }
}

static void add_records(struct exposition *page)
{
    const struct counts *counts = &page->report->status.counts;
    add_single(page, "filtered_records_total", (double)counts->filtered, "Events filtered out.");
    add_single(page, "discarded_records_total", (double)counts->discarded, "Events written off.");
    add_single(page, "held_records", (double)counts->held, "Changes held for frozen tables.");
    begin(page, "dirty_records", "Outstanding dirty records, by stage.");
    for (int stage = 0; stage < ROW_ERROR_STAGES; stage++)
        add_sample(page, LABELS("stage", ROW_ERROR_STAGE_NAMES[stage]),
                   (double)counts->dirty[stage]);
}

static void add_stale_tables(struct exposition *page)
{
    begin(page, "stale_table", "1 for each stale table, with its stage, cause and remedy.");
    MAP_EACH(entry, &page->report->view.registry.tables) {
        const struct table_state *table_state = entry->value;
        if (!table_state->stale)
            continue;
        char *table = series_name(table_state->db, table_state->name);
        char *remedy = repair_remedy(&table_state->repair);
        add_sample(page,
                   LABELS("table", table, "stage", repair_stage(&table_state->repair), "cause",
                          table_state->stale, "remedy", remedy),
                   1);
        free(remedy);
        free(table);
    }
}

static void add_troubles(struct exposition *page)
{
    const struct report *report = page->report;
    size_t failed = 0;
    MAP_EACH(entry, &report->view.task_store.task_states)
        failed += ((const struct task_state *)entry->value)->failure != NULL;
    add_single(page, "frozen_tables", (double)report->frozen.count, "Tables that are frozen.");
    add_single(page, "stale_tables", (double)report->stale.count,
               "Tables that may differ from the source.");
    add_single(page, "failed_tasks", (double)failed, "Tasks whose last command has failed.");
}

void metrics_add_report(struct exposition *page, const struct report *report)
{
    page->report = report;
    add_health(page);
    add_events(page);
    add_records(page);
    add_troubles(page);
    add_stale_tables(page);
    add_flow(page);
    add_snapshot(page);
}

void metrics_add_figure(struct exposition *page, const char *metric, const char *label,
                        const char *name, double value, const char *help)
{
    begin(page, metric, help);
    buffer_printf(page->out, "tailrace_%s", metric);
    add_label(page->out, '{', label, name);
    buffer_printf(page->out, "} %.15g\n", value);
}

struct reply metrics_finish(struct exposition *page)
{
    struct reply reply = {HTTP_OK, .type = "text/plain; version=0.0.4; charset=utf-8"};
    MAP_EACH(family, &page->families) {
        struct buffer *text = family->value;
        buffer_add(&reply.body, text->data, text->length);
        buffer_free(text);
    }
    map_free(&page->families, free);
    return reply;
}
