/* status.h: how a job is doing, as saved with each checkpoint. */
#pragma once

#include "common/model/gauges.h"
#include "common/model/position.h"
#include "common/model/retention.h"
#include "common/state/counts.h"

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
    uint64_t position_ms; /* the job has every change made before this time; or 0 */
    struct retention retention;
    struct counts counts;
    struct scan_progress scan;
};

cJSON *status_to_json(const struct status *status);

/* Reads the status from a map of state records. Without its record, the job has done nothing
 * yet. */
struct status records_status(const struct map *records);
