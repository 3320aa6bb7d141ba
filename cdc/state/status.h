/* status.h: how a job is doing, as saved with each checkpoint. */
#pragma once

#include "cdc/model/batch.h"

enum phase {
    PHASE_SNAPSHOT,
    PHASE_STREAMING,
    PHASE_RETRYING,
    PHASE_STOPPED,
    PHASE_FINISHED,
    PHASE_FINISHED_DIRTY,
    PHASE_FAILED
};

extern const char *const phase_names[];

enum { LAG_UNKNOWN = -1 };

/* Of events, over the job's whole life. */
struct counts {
    uint64_t snapshot, inserts, updates, deletes, truncates, schema_changes; /* written */
    uint64_t filtered, held, discarded;
    uint64_t dirty[FLAW_STAGES]; /* outstanding */
};

struct status {
    enum phase phase;
    bool finished_once;      /* stays set if a later run fails before it starts */
    struct error last_error; /* if the message is not empty */
    int64_t lag_ms;
    struct counts counts;
    struct scan_progress scan;
};

uint64_t *counts_of_op(struct counts *counts, enum op op);
uint64_t counts_dirty(const struct counts *counts);
uint64_t counts_written(const struct counts *counts);
uint64_t counts_read(const struct counts *counts);

cJSON *status_to_json(const struct status *status);

/* From a map of state records. Without the record, the job has done nothing yet. */
struct status records_status(const struct map *records);
/* Whether they are of a job of queries, which says nothing about the next run's source or sink. */
bool records_are_of_queries(const struct map *records);
uint64_t records_sequence(const struct map *records);
/* `gtids` may be NULL. */
struct bookmark records_bookmark(const struct map *records, const char *key, struct gtids *gtids);
