/* start.h: what the parts of an attempt's start share. */
#pragma once

#include "cdc/capture/capture.h"
#include "cdc/engine/session.h"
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
    bool afresh, has_gap;
    bool owes_claim; /* on the sink */
    struct freeze_context context;
    bool wants_data;          /* an order has asked for a frozen table's */
    bool resumes_load;        /* that was postponed */
    bool has_dropped_request; /* of a running job, which therefore starts a new attempt */
    struct batch *batch;
};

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
/* Whether a finished snapshot has pools to see to, rather than to start afresh. */
bool freezing_has_work(const struct start *start);
/* Once the table registry and the row accounting are ready: writes dropped holds off, takes the
 * baseline count, and fixes the set of frozen tables. */
bool freezing_finish(struct start *start, struct error *err);

/* postponement.c */

/* Whether a snapshot job's next load would take the sink's good rows of that table away. */
bool postponement_protects(const struct start *start, const struct table *table);
/* Has the last word on whether the job starts afresh. */
void postponement_decide(struct start *start);
