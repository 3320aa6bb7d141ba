/* ledger.h: finds a job's state records, in its directory or in its sink, and keeps the two alike.
 *
 * A sink that holds the state is the authority, and the directory mirrors it. The directory is
 * ahead only if the job has since run without transactions, or has been told to reset. */
#pragma once

#include "cdc/pipeline/pipeline.h"
#include "common/state/requests.h"
#include "sinks/sinks.h"

/* Set the first three members, and zero the rest. It opens the pipeline's state and sink. */
struct ledger {
    struct pipeline *pipeline;
    struct sink_request request; /* but for its mark */
    bool is_workers;
    bool follows_reset; /* by another worker, which could not tell this directory */
    struct map records; /* that count */
    struct requests requests;
    struct map local, held; /* what the directory and the sink have */
};

/* Reads the directory. Only if `creates` is it made where there is none. */
bool ledger_open(struct ledger *ledger, bool creates, struct error *err);
/* For a sink that holds the state and is not yet open: first without disturbing any process that
 * runs the job, and then shutting it out. Each can change the records. */
bool ledger_consult_sink(struct ledger *ledger, struct error *err);
bool ledger_claim_sink(struct ledger *ledger, struct error *err);
/* Makes the directory hold the records that count. */
bool ledger_mirror(struct ledger *ledger, struct error *err);
/* Opens any sink, with the mark that the records hold. */
bool ledger_open_sink(struct ledger *ledger, struct error *err);
void ledger_free(struct ledger *ledger);
