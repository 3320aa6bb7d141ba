/* attempt.h: runs a job once from its last checkpoint, on a source thread and the pipeline. */
#pragma once

#include "cdc/engine/session.h"

enum outcome {
    OUTCOME_FINISHED, /* a job that has an end has reached it */
    OUTCOME_RESTART,  /* a new attempt must apply a request, or a change in the frozen tables */
    OUTCOME_STOPPED,  /* by a signal, or because whoever read the output has gone */
    OUTCOME_FAILED,   /* the error's kind says whether a retry may help */
};

struct attempt_result {
    enum outcome outcome;
    bool has_advanced; /* the attempt committed some progress, or was streaming in good health */
};

/* Returns OUTCOME_STOPPED or OUTCOME_FAILED. */
enum outcome outcome_of_error(const struct error *err);

/* Sets `err` if the attempt is stopped or fails. The sink stays open for the next attempt only if
 * all that was written to it is committed. */
struct attempt_result attempt_run(struct session *session, struct error *err);
