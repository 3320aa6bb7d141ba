#include "cdc/state/status.h"

#include "cdc/base/text.h"
#include "cdc/model/records.h"
#include "cdc/state/state.h"

const char *const phase_names[] = {"snapshot", "streaming", "retrying", "stopped",
                                   "finished", "failed",    NULL};

static const struct {
    const char *key;
    size_t offset;
} figures[] = {
    {"snapshot", offsetof(struct status, counts.snapshot)},
    {"inserts", offsetof(struct status, counts.inserts)},
    {"updates", offsetof(struct status, counts.updates)},
    {"deletes", offsetof(struct status, counts.deletes)},
    {"truncates", offsetof(struct status, counts.truncates)},
    {"schemaChanges", offsetof(struct status, counts.schema_changes)},
    {"filtered", offsetof(struct status, counts.filtered)},
    {"scanRows", offsetof(struct status, scan.rows)},
    {"scanRowsExpected", offsetof(struct status, scan.rows_expected)},
    {"scanTables", offsetof(struct status, scan.tables)},
    {"scanTablesExpected", offsetof(struct status, scan.tables_expected)},
    {"lockUs", offsetof(struct status, scan.lock_us)},
};

void counts_add(struct counts *counts, const struct batch *batch, bool with_schema_changes)
{
    for (size_t i = 0, run; i < batch->count; i += run) {
        enum op op = batch->changes[i].op;
        for (run = 1; i + run < batch->count && batch->changes[i + run].op == op;)
            run++;
        counts->snapshot += op == OP_READ ? run : 0;
        counts->inserts += op == OP_INSERT ? run : 0;
        counts->updates += op == OP_UPDATE ? run : 0;
        counts->deletes += op == OP_DELETE ? run : 0;
        counts->truncates += op == OP_TRUNCATE ? run : 0;
        counts->schema_changes += op == OP_SCHEMA && with_schema_changes ? run : 0;
    }
}

uint64_t counts_written(const struct counts *counts)
{
    return counts->snapshot + counts->inserts + counts->updates + counts->deletes +
           counts->truncates + counts->schema_changes;
}

uint64_t counts_read(const struct counts *counts)
{
    return counts_written(counts) + counts->filtered;
}

cJSON *status_to_json(const struct status *status)
{
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "phase", phase_names[status->phase]);
    cJSON_AddBoolToObject(json, "finishedOnce", status->finished_once);
    json_put_string(json, "lastError", status->last_error.message);
    if (status->lag_ms != LAG_UNKNOWN)
        json_put_u64(json, "lagMs", (uint64_t)status->lag_ms);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        json_put_u64(json, figures[i].key,
                     *(const uint64_t *)((const char *)status + figures[i].offset));
    return json;
}

struct bookmark records_bookmark(const struct map *records, const char *key, struct gtids *gtids)
{
    cJSON *json = records_parse(records, key);
    struct bookmark bookmark = bookmark_from_json(json, gtids);
    cJSON_Delete(json);
    return bookmark;
}

struct status records_status(const struct map *records)
{
    cJSON *json = records_parse(records, RECORD_STATUS);
    int phase = text_index(phase_names, json_get_string(json, "phase"));
    struct status status = {
        .phase = phase < 0 ? PHASE_STOPPED : (enum phase)phase,
        .finished_once = json_get_bool(json, "finishedOnce"),
        .lag_ms = json_get(json, "lagMs") ? (int64_t)json_get_u64(json, "lagMs") : LAG_UNKNOWN,
    };
    if (json_get_string(json, "lastError"))
        error_set(&status.last_error, ERROR_FATAL, "%s", json_get_string(json, "lastError"));
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        *(uint64_t *)((char *)&status + figures[i].offset) = json_get_u64(json, figures[i].key);
    cJSON_Delete(json);
    return status;
}
