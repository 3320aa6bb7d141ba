/* quality.h: accounts for every change that is read, and keeps those that are dirty.
 *
 * Counting, storing and failing are exact; only logging is sampled. A routed batch is first judged,
 * which can be taken back, and then posted to the next checkpoint. */
#pragma once

#include "cdc/dirty/accounting.h"
#include "cdc/dirty/describe.h"
#include "cdc/guard/evaluator.h"
#include "common/model/sink.h"
#include "common/state/requests.h"

/* Of one run's dirty records. */
struct sampling {
    uint64_t logged, unlogged;
};

/* Set the first two members as their headers say, the sampling and the luggage. */
struct quality {
    struct accounting accounting;
    struct describer describer;
    struct sampling *sampling;
    struct side_replication *replication;
    struct dirty_store *dirty_store;
    struct guard_evaluator evaluator;
    cJSON *freeze; /* why the last failure is to freeze tables rather than end the job; or NULL */
};

/* From the records of the checkpoint with that number. */
bool quality_open(struct quality *quality, const struct map *records, uint64_t sequence,
                  bool afresh, struct error *err);
/* Discards records, or marks them to be replayed. */
bool quality_apply_requests(struct quality *quality, const struct requests *requests,
                            struct error *err);
void quality_close(struct quality *quality);

/* Before a batch is judged: settles the records that it makes moot. */
bool quality_before_write(struct quality *quality, const struct routed_batch *routed,
                          struct error *err);
/* If a limit is exceeded or a guard trips, *source is the batch's change at which the job has to
 * stop. */
bool quality_account(struct quality *quality, struct routed_batch *routed, size_t *source,
                     struct error *err);
/* For what is outstanding, as that activity begins. */
bool quality_check(struct quality *quality, enum activity activity, struct error *err);
/* Stores and reports the routed batch's dirty records. */
bool quality_stage(struct quality *quality, const struct routed_batch *routed, struct sink *sink,
                   struct error *err);
/* Before each checkpoint commits. */
bool quality_save(struct quality *quality, struct state *state, struct error *err);
/* Takes the report over, as the cause of a freeze. Returns false. */
bool quality_stop_to_freeze(struct quality *quality, cJSON *report, struct error *err);
