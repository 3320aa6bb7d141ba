#include "cdc/monitor/report.h"

#include "cdc/dirty/describe.h"
#include "cdc/dirty/dirty_store.h"
#include "common/base/escape.h"
#include "common/model/records.h"
#include "common/state/lookup.h"

const char *const copy_stage_names[] = {NULL, "waiting", "copying", "done"};

static void list_tables(struct report *report)
{
    accounts_load(&report->accounts, &report->view.state_view.records);
    MAP_EACH(entry, &report->view.registry.tables) {
        const struct table_state *table_state = entry->value;
        if (table_state_is_table(table_state))
            account_of(&report->accounts, table_state->db, table_state->name);
        if (table_state->stale)
            table_list_name(&(struct table){.db = table_state->db, .name = table_state->name},
                            &report->stale);
    }
    MAP_EACH(entry, &report->view.pools.holds)
        table_list_name(((const struct hold *)entry->value)->table, &report->frozen);
}

/* Corrects the saved phase and lag for the time since the last checkpoint. A job makes no
 * checkpoints once it has caught up, nor while its sink is stalled. */
static void bring_up_to_date(struct report *report)
{
    struct status *status = &report->status;
    int64_t silence_ms = lock_silence_ms(state_lock(report->view.state_view.state));
    bool was_caught_up = status->phase == PHASE_STREAMING && !status->lag_ms;
    bool is_stuck = silence_ms > STUCK_AFTER_MS;
    report->position_age_ms = was_caught_up && (is_stuck || !report->is_running) ? silence_ms
                              : was_caught_up                                    ? 0
                              : status->position_ms ? clock_wall_ms() - (int64_t)status->position_ms
                                                    : -1;
    if (!report->is_running && status->phase <= PHASE_RETRYING) { /* it was killed */
        status->phase = PHASE_STOPPED;
        status->lag_ms = LAG_UNKNOWN;
    }
    if (report->is_running && status->phase > PHASE_RETRYING) /* the status is the previous run's */
        status->lag_ms = LAG_UNKNOWN;
    if (report->is_running && is_stuck && status->lag_ms != LAG_UNKNOWN)
        status->lag_ms += silence_ms;
    if (!report->is_running)
        report->live_stats = (struct live_stats){0};
}

static bool add_dirty(void *context, const struct dirty *dirty, struct error *err)
{
    (void)err;
    struct report *report = context;
    struct buffer text = {0};
    dirty_add_json(dirty, false, &text);
    if (dirty->key) { /* as text too, since JavaScript would round its numbers */
        text.length--;
        buffer_add_text(&text, ",\"keyText\":");
        add_json_string(&text, dirty->key);
        buffer_add_char(&text, '}');
    }
    strings_add(&report->dirty_objects, text.data, text.length);
    text.length = 0;
    dirty_add_summary(dirty, &text);
    strings_add(&report->dirty_lines, text.data, text.length);
    buffer_free(&text);
    return true;
}

static bool list_dirty(struct report *report, const char *directory, struct error *err)
{
    if (report->skips_dirty || !counts_dirty(&report->status.counts))
        return true;
    struct dirty_store *dirty_store =
        dirty_store_open(directory, records_sequence(&report->view.state_view.records), err);
    struct dirty_filter filter = {.statuses = DIRTY_OUTSTANDING_SET, .latest = RECENT_DIRTY};
    bool ok = dirty_store && dirty_store_each(dirty_store, &filter, true, add_dirty, report, err);
    dirty_store_close(dirty_store);
    return ok;
}

bool report_open(struct report *report, const struct job *job, struct error *err)
{
    const struct map *records = &report->view.state_view.records;
    if (!pool_view_open_quickly(&report->view, job, &report->omission, err))
        return false;
    cJSON *described = records_parse(records, RECORD_JOB);
    const char *name = json_get_string(described, "name");
    report->name = string_copy(name ? name : job->name);
    cJSON_Delete(described);
    report->is_running = state_is_in_use(report->view.state_view.state);
    report->status = records_status(records);
    struct gtids gtids = {0};
    report->position = records_resume_offset(records, RECORD_POSITION, &gtids).transaction;
    report->gtids = gtids_text(&gtids);
    gtids_free(&gtids);
    list_tables(report);
    bring_up_to_date(report);
    list_dirty(report, job->state, &report->omission);
    return true;
}

bool report_open_own(struct report *report, const struct job *job, bool has_directory,
                     struct error *err)
{
    if (has_directory && !report_open(report, job, err))
        return false;
    if (map_get(&report->view.state_view.records, RECORD_STATUS))
        return true;
    string_replace(&report->name, job->name);
    report->is_running = true;
    report->position_age_ms = -1;
    report->status = (struct status){.lag_ms = LAG_UNKNOWN,
                                     .phase = report->live_stats.retries ? PHASE_RETRYING
                                              : job->mode == MODE_TAIL   ? PHASE_STREAMING
                                                                         : PHASE_SNAPSHOT};
    return true;
}

void report_close(struct report *report)
{
    pool_view_close(&report->view);
    free(report->name);
    free(report->gtids);
    map_free(&report->accounts, account_free);
    strings_free(&report->frozen);
    strings_free(&report->stale);
    strings_free(&report->dirty_objects);
    strings_free(&report->dirty_lines);
}

int64_t report_retention_s(const struct report *report)
{
    const struct retention *retention = &report->status.retention;
    if (retention->is_none)
        return 0;
    return retention->seconds && retention->seconds != RETENTION_ENDLESS
               ? (int64_t)retention->seconds
               : -1;
}

int64_t report_retention_bytes(const struct report *report)
{
    uint64_t bytes = report->status.retention.bytes;
    return bytes ? (int64_t)bytes : -1;
}

struct copy_progress report_copy_of(const struct report *report, const struct account *account)
{
    const struct table_state *table_state = map_get(&report->view.registry.tables, account->id);
    if (!table_state ||
        (coverage_is_whole(&table_state->copied) && !report->status.scan.tables_expected))
        return (struct copy_progress){COPY_NONE, 0, 0};
    return (struct copy_progress){coverage_is_whole(&table_state->copied)   ? COPY_DONE
                                  : coverage_is_empty(&table_state->copied) ? COPY_WAITING
                                                                            : COPY_UNDER_WAY,
                                  table_state->rows_scanned, table_state->rows_expected};
}
