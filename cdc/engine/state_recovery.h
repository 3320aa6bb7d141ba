/* state_recovery.h: finds a job's state records, in its directory or in its sink, and keeps the two
 * alike.
 *
 * A sink that holds the state is the authority, and the directory mirrors it. The directory is
 * ahead only if the job has since run without transactions, or has been told to reset. */
#pragma once

#include "cdc/pipeline/pipeline.h"
#include "common/state/requests.h"
#include "sinks/sinks.h"

/* Set the first three members, and zero the rest. It opens the pipeline's state and sink. */
struct state_recovery {
    struct pipeline *pipeline;
    struct sink_request request; /* but for its mark */
    bool is_workers;
    bool follows_reset; /* by another worker, which could not tell this directory */
    struct map records; /* that count */
    struct requests requests;
    struct map local, held; /* what the directory and the sink have */
};

/* Reads the directory. Only if `creates` is it made where there is none. */
bool recovery_open(struct state_recovery *recovery, bool creates, struct error *err);
/* For a sink that holds the state and is not yet open: first without disturbing any process that
 * runs the job, and then shutting it out. Each can change the records. */
bool recovery_consult_sink(struct state_recovery *recovery, struct error *err);
bool recovery_claim_sink(struct state_recovery *recovery, struct error *err);
/* Makes the directory hold the records that count. */
bool recovery_mirror(struct state_recovery *recovery, struct error *err);
/* Opens any sink, with the mark that the records hold. */
bool recovery_open_sink(struct state_recovery *recovery, struct error *err);
void recovery_free(struct state_recovery *recovery);
