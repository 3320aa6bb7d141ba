/* quality.h: the pipeline's use of the row accounting, the guards and the dirty store.
 *
 * A routed batch is first accounted for, which can be undone if it has to be cut, and then staged
 * for the next checkpoint. Counting, storing and failing are exact; only logging is sampled. */
#pragma once

#include "cdc/dirty/accounting.h"
#include "cdc/dirty/describe.h"
#include "cdc/guard/evaluator.h"
#include "common/model/sink.h"
#include "common/state/requests.h"

/* How many dirty records this process has logged, and how many it has not. */
struct sampling {
    uint64_t logged, unlogged;
};

/* pipeline_attempt_open_quality makes one. */
struct quality {
    struct accounting accounting;
    struct describer describer;
    struct sampling *sampling;
    struct side_replication *replication;
    struct dirty_store *dirty_store;
    struct guard_evaluator evaluator;
    cJSON *freeze; /* the alert, if the last failure is to freeze tables rather than end the job */
};

/* Loads the accounts, the guards and the dirty store as of the checkpoint with that number. */
bool quality_open(struct quality *quality, const struct map *records, uint64_t sequence,
                  bool afresh, struct error *err);
/* Discards dirty records, or marks them to be replayed, as the user has asked. */
bool quality_apply_requests(struct quality *quality, const struct requests *requests,
                            struct error *err);
void quality_close(struct quality *quality);

/* Writes off the dirty records that the batch makes obsolete, such as those of a truncated table.
 * Call it before quality_account. */
bool quality_before_write(struct quality *quality, const struct routed_batch *routed,
                          struct error *err);
/* Counts the batch's changes. It fails if a limit is exceeded or a guard trips, with *source the
 * index of the change before which the job has to stop. */
bool quality_account(struct quality *quality, struct routed_batch *routed, size_t *source,
                     struct error *err);
/* Checks the outstanding dirty records against the limits that apply as that activity begins. */
bool quality_check(struct quality *quality, enum activity activity, struct error *err);
/* Stores and reports the routed batch's dirty records. */
bool quality_stage(struct quality *quality, const struct routed_batch *routed, struct sink *sink,
                   struct error *err);
/* Stages the accounts and makes the dirty records durable. Call it before each checkpoint commits.
 */
bool quality_save(struct quality *quality, const struct sink *sink, struct state *state,
                  struct error *err);
/* Takes the report over, as the cause of a freeze. Returns false. */
bool quality_stop_to_freeze(struct quality *quality, cJSON *report, struct error *err);
