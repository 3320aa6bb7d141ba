/* status.c: tailrace status. Reads the last checkpoint, whether or not the job is running. */
#include <inttypes.h>

#include "cdc/base/number.h"
#include "cdc/base/text.h"
#include "cdc/model/records.h"
#include "cdc/model/roster.h"
#include "cdc/pool/pools.h"
#include "cdc/state/state.h"
#include "cli/commands.h"
#include "cli/report/balance.h"
#include "cli/report/print.h"
#include "cli/run/progress.h"

struct report {
    cJSON *job;
    struct status status;
    struct position position;
    char *gtids;
    struct strings frozen, stale;
    struct map records;
    bool running;
};

static void list_stale(const struct roster *roster, struct strings *stale)
{
    MAP_EACH(entry, &roster->tables) {
        const struct tracked *tracked = entry->value;
        if (tracked->stale && tracked_is_table(tracked))
            table_list_name(&(struct table){.db = tracked->db, .name = tracked->name}, stale);
    }
}

/* While the sink holds the job up, the last checkpoint's lag grows older with it. */
static void age_lag(struct status *status, int64_t silence_ms)
{
    enum { STUCK_AFTER_MS = 4000 };
    if (status->lag_ms != LAG_UNKNOWN && silence_ms > STUCK_AFTER_MS)
        status->lag_ms += silence_ms;
}

static bool gather(struct state *state, struct report *report, struct error *err)
{
    struct map *records = &report->records;
    struct roster roster = {0};
    struct pools pools = {0};
    report->running = state_is_in_use(state);
    bool ok = state_load(state, records, err) && roster_load(&roster, records, err) &&
              pools_load(&pools, records, err);
    MAP_EACH(entry, &pools.holds)
        table_list_name(((const struct hold *)entry->value)->table, &report->frozen);
    pools_free(&pools);
    report->job = records_parse(records, RECORD_JOB);
    report->status = records_status(records);
    struct gtids gtids = {0};
    report->position = records_bookmark(records, RECORD_POSITION, &gtids).transaction;
    report->gtids = gtids_text(&gtids);
    gtids_free(&gtids);
    list_stale(&roster, &report->stale);
    if (!report->running && report->status.phase <= PHASE_RETRYING) { /* it was killed */
        report->status.phase = PHASE_STOPPED;
        report->status.lag_ms = LAG_UNKNOWN;
    }
    if (report->running)
        age_lag(&report->status, state_silence_ms(state));
    roster_free(&roster);
    return ok;
}

static void put_figures(cJSON *json, const char *key, const char *const *names,
                        const uint64_t *figures)
{
    cJSON *object = cJSON_AddObjectToObject(json, key);
    for (size_t i = 0; names[i]; i++)
        json_put_number(object, names[i], figures[i]);
}

static void put_counts(cJSON *json, const struct counts *counts)
{
    put_figures(json, "records",
                (const char *[]){"read", "written", "filtered", "held", "dirty", "discarded", NULL},
                (uint64_t[]){counts_read(counts), counts_written(counts), counts->filtered,
                             counts->held, counts_dirty(counts), counts->discarded});
    put_figures(json, "dirty", FLAW_STAGE_NAMES, counts->dirty);
    put_figures(json, "operations", (const char *[]){"r", "c", "u", "d", "t", "s", NULL},
                (uint64_t[]){counts->snapshot, counts->inserts, counts->updates, counts->deletes,
                             counts->truncates, counts->schema_changes});
}

static void print_report(const struct report *report)
{
    const struct status *status = &report->status;
    const struct scan_progress *scan = &status->scan;
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "name", json_get_string(report->job, "name"));
    json_put_string(json, "phase", phase_names[status->phase]);
    cJSON_AddBoolToObject(json, "running", report->running);
    json_put_string(json, "lastError",
                    status->last_error.message[0] ? status->last_error.message : NULL);
    if (report->position.file[0]) {
        cJSON *position = cJSON_AddObjectToObject(json, "position");
        json_put_string(position, "file", report->position.file);
        json_put_number(position, "pos", report->position.offset);
        json_put_string(position, "gtids", report->gtids);
    } else {
        cJSON_AddNullToObject(json, "position");
    }
    if (status->lag_ms == LAG_UNKNOWN)
        cJSON_AddNullToObject(json, "lagMs");
    else
        json_put_number(json, "lagMs", (uint64_t)status->lag_ms);
    put_counts(json, &status->counts);
    put_figures(json, "snapshot",
                (const char *[]){"rows", "rowsEstimated", "tablesDone", "tables", "lockMs", NULL},
                (uint64_t[]){scan->rows, scan->rows_expected, scan->tables, scan->tables_expected,
                             (scan->lock_us + 999) / 1000});
    json_put_strings(json, "frozen", &report->frozen);
    json_put_strings(json, "stale", &report->stale);
    balance_put_tables(&report->records, json, "tables");
    print_json(json);
}

static void print_field(const char *label, const char *text)
{
    print_line("%-12s%s", label, text ? text : "none");
}

static void print_snapshot(const struct scan_progress *scan)
{
    printf("snapshot    %" PRIu64 " of %" PRIu64 " tables, %s rows", scan->tables,
           scan->tables_expected, group_digits(scan->rows).text);
    if (scan->tables < scan->tables_expected)
        printf(" of about %s", group_digits(scan->rows_expected).text);
    printf("; lock held %.1f ms\n", (double)scan->lock_us / 1e3);
}

static void print_text(const struct report *report)
{
    const struct status *status = &report->status;
    print_field("job", json_get_string(report->job, "name"));
    print_field("phase", phase_names[status->phase]);
    print_field("position",
                report->position.file[0] ? position_text(&report->position).text : NULL);
    if (report->gtids)
        print_field("GTIDs", report->gtids);
    if (status->lag_ms > 0)
        printf("lag         %s ms\n", group_digits((uint64_t)status->lag_ms).text);
    else
        print_field("lag", status->lag_ms ? "unknown" : "caught up");
    struct buffer counts = {0};
    counts_describe(&status->counts, &counts);
    printf("events      %s read, %s written (%s), %s filtered\n",
           group_digits(counts_read(&status->counts)).text,
           group_digits(counts_written(&status->counts)).text, buffer_text(&counts),
           group_digits(status->counts.filtered).text);
    buffer_free(&counts);
    struct strings lines = {0};
    balance_describe(&report->records, &lines);
    for (size_t i = 0; i < lines.count; i++)
        print_field(i ? "" : "balance", lines.items[i]);
    strings_free(&lines);
    if (status->scan.tables_expected)
        print_snapshot(&status->scan);
    for (size_t i = 0; i < report->frozen.count; i++)
        print_field("frozen", report->frozen.items[i]);
    for (size_t i = 0; i < report->stale.count; i++)
        print_field("stale", report->stale.items[i]);
    if (status->last_error.message[0])
        print_field("last error", status->last_error.message);
}

int command_status(struct invocation *invocation)
{
    struct error err;
    struct report report = {0};
    struct state *state = state_observe(invocation->job.state, &err);
    bool ok = state && gather(state, &report, &err);
    if (ok && invocation->json)
        print_report(&report);
    else if (ok)
        print_text(&report);
    cJSON_Delete(report.job);
    strings_free(&report.frozen);
    strings_free(&report.stale);
    map_free(&report.records, free);
    free(report.gtids);
    state_close(state);
    return ok ? EXIT_OK : exit_with(&err);
}
