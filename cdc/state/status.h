/* status.h: how a job is doing, as saved with each checkpoint. */
#pragma once

#include "cdc/model/gauges.h"
#include "cdc/state/counts.h"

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

struct status {
    enum phase phase;
    bool finished_once;      /* stays set if a later run fails before it starts */
    struct error last_error; /* if the message is not empty */
    int64_t lag_ms;
    uint64_t position_ms; /* when the position was the binlog's end, or earlier; or 0 */
    uint64_t retention_s; /* of the binlog; 0 for no limit */
    struct counts counts;
    struct scan_progress scan;
};

cJSON *status_to_json(const struct status *status);

/* From a map of state records. Without the record, the job has done nothing yet. */
struct status records_status(const struct map *records);
/* Whether they are of a job of queries, which says nothing about the next run's source or sink. */
bool records_are_of_queries(const struct map *records);
uint64_t records_sequence(const struct map *records);
/* `gtids` may be NULL. */
struct bookmark records_bookmark(const struct map *records, const char *key, struct gtids *gtids);
