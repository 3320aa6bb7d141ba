#include "common/state/status.h"

#include "common/base/text.h"
#include "common/model/records.h"
#include "common/state/lookup.h"

const char *const phase_names[] = {"snapshot", "streaming",      "retrying", "stopped",
                                   "finished", "finished-dirty", "failed",   NULL};

static const struct json_counter counters[] = {
    {"positionMs", offsetof(struct status, position_ms)},
    {"retentionSeconds", offsetof(struct status, retention.seconds)},
    {"retentionBytes", offsetof(struct status, retention.bytes)},
    {"scanRows", offsetof(struct status, scan.rows)},
    {"scanRowsExpected", offsetof(struct status, scan.rows_expected)},
    {"scanTables", offsetof(struct status, scan.tables)},
    {"scanTablesExpected", offsetof(struct status, scan.tables_expected)},
    {"lockUs", offsetof(struct status, scan.lock_us)},
    {0},
};

cJSON *status_to_json(const struct status *status)
{
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "phase", phase_names[status->phase]);
    cJSON_AddBoolToObject(json, "finishedOnce", status->finished_once);
    cJSON_AddBoolToObject(json, "retentionIsNone", status->retention.is_none);
    json_put_string(json, "lastError", status->last_error.message);
    if (status->lag_ms != LAG_UNKNOWN)
        json_put_u64(json, "lagMs", (uint64_t)status->lag_ms);
    counts_to_json(&status->counts, json);
    json_put_counters(json, counters, status, false);
    return json;
}

struct status records_status(const struct map *records)
{
    cJSON *json = records_parse(records, RECORD_STATUS);
    int phase = text_index(phase_names, json_get_string(json, "phase"));
    struct status status = {
        .phase = phase < 0 ? PHASE_STOPPED : (enum phase)phase,
        .finished_once = json_get_bool(json, "finishedOnce"),
        .lag_ms = json_get(json, "lagMs") ? (int64_t)json_get_u64(json, "lagMs") : LAG_UNKNOWN,
        .retention.is_none = json_get_bool(json, "retentionIsNone"),
        .counts = counts_from_json(json),
    };
    if (json_get_string(json, "lastError"))
        error_set(&status.last_error, ERROR_FATAL, "%s", json_get_string(json, "lastError"));
    json_get_counters(json, counters, &status);
    cJSON_Delete(json);
    return status;
}
