/* start.h: what the parts of an attempt's start share. */
#pragma once

#include "cdc/capture/capture.h"
#include "cdc/engine/session.h"
#include "cdc/engine/start_plan.h"
#include "cdc/engine/state_recovery.h"
#include "cdc/freeze/freeze_request.h"

struct start {
    const struct job *job;
    struct session *session;
    struct capture *capture;
    struct source *source;
    struct pipeline *pipeline;
    struct pipeline_attempt *attempt;
    struct state_recovery recovery;
    struct map listing;
    cJSON *saved; /* the job's record */
    struct start_plan plan;
    bool has_gap;    /* the binlog after the saved position has been purged */
    bool owes_claim; /* on the sink */
    struct freeze_context context;
    bool thaw_wants_rows;     /* for the start plan */
    bool has_dropped_request; /* of a running job, which therefore starts a new attempt */
    struct batch *batch;
};

static inline bool start_is_afresh(const struct start *start)
{
    return start->plan.kind == START_AFRESH;
}

/* start_state.c */

/* Connects the source, and fills the ledger. Refuses another job's state. */
bool start_find_state(struct start *start, struct error *err);
/* Makes the directory, if the job has none yet. */
bool start_open_new_state(struct start *start, struct error *err);
/* Claims the sink for a new job, once that has passed its checks. */
bool start_pay_claim(struct start *start, struct error *err);

/* start_source.c */

bool start_prepare_source(struct start *start, struct error *err);
/* Drops the requests of that kind, if they are what has failed. Returns false. */
bool start_refuse(struct start *start, enum request_kind kind, struct error *err);

/* freezing.c, in the order of their calls. */

/* Loads the pools and applies the orders. Tables to copy again join the ledger's requests. */
bool freezing_begin(struct start *start, struct error *err);
/* Once the table registry and the row accounting are ready: writes dropped holds off, takes the
 * baseline count, and fixes the set of frozen tables. */
bool freezing_finish(struct start *start, struct error *err);
