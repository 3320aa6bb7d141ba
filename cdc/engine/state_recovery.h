/* state_recovery.h: finds a job's state records, in its directory or in its sink, and keeps the two
 * alike.
 *
 * A sink that holds the state is the authority, and the directory mirrors it. The directory is
 * ahead only if the job has since run without transactions, or has been told to reset. Recovery
 * opens the pipeline's state and sink as it needs them. */
#pragma once

#include "cdc/pipeline/pipeline.h"
#include "common/state/requests.h"
#include "sinks/sinks.h"

struct state_recovery {
    struct pipeline *pipeline;
    struct sink_request request; /* for opening the sink; recovery fills in the saved state */
    bool has_worker;
    bool follows_reset; /* another worker has reset the job, and could not tell this directory */
    struct map records; /* those of the authority, with the directory's requests */
    struct requests requests;
    struct map local, in_sink; /* the records that the directory and the sink have */
};

/* Reads the state directory. Where there is none, it is made only if `creates` is set. */
bool recovery_open(struct state_recovery *recovery, bool creates, struct error *err);
/* These two are for a sink that holds the state and is not yet open. The first reads its records
 * without disturbing any process that runs the job, and the second fences such a process off. Each
 * can change `records`. */
bool recovery_consult_sink(struct state_recovery *recovery, struct error *err);
bool recovery_claim_sink(struct state_recovery *recovery, struct error *err);
/* Brings the directory in line with `records`. */
bool recovery_mirror(struct state_recovery *recovery, struct error *err);
/* Opens a sink of any kind at the checkpoint that `records` has. */
bool recovery_open_sink(struct state_recovery *recovery, struct error *err);
void recovery_free(struct state_recovery *recovery);
