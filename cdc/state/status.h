/* status.h: how a job is doing, as saved with each checkpoint. */
#pragma once

#include "cdc/model/batch.h"

enum phase {
    PHASE_SNAPSHOT,
    PHASE_STREAMING,
    PHASE_RETRYING,
    PHASE_STOPPED,
    PHASE_FINISHED,
    PHASE_FAILED
};

extern const char *const phase_names[];

enum { LAG_UNKNOWN = -1 };

/* Of events, over the job's whole life. */
struct counts {
    uint64_t snapshot, inserts, updates, deletes, truncates, schema_changes; /* written */
    uint64_t filtered;
};

struct status {
    enum phase phase;
    bool finished_once;      /* stays set if a later run fails before it starts */
    struct error last_error; /* if the message is not empty */
    int64_t lag_ms;
    struct counts counts;
    struct scan_progress scan;
};

void counts_add(struct counts *counts, const struct batch *batch, bool with_schema_changes);
uint64_t counts_written(const struct counts *counts);
uint64_t counts_read(const struct counts *counts);

cJSON *status_to_json(const struct status *status);

/* From a map of state records. Without the record, the job has done nothing yet. */
struct status records_status(const struct map *records);
/* `gtids` may be NULL. */
struct bookmark records_bookmark(const struct map *records, const char *key, struct gtids *gtids);
