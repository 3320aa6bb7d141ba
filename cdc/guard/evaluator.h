/* evaluator.h: holds each transaction to the job's guards, before any of its guarded rows. */
#pragma once

#include "cdc/guard/trip.h"
#include "cdc/route/routed_batch.h"
#include "common/state/state.h"

struct guard_evaluator {
    const struct guards *guards;
    bool fold_case;
    struct journal *journal;
    struct map watches; /* by the table's id, guarded or not */
    struct map changed; /* those whose records are out of date */
};

/* Loads what the state records say of each table. The journal is the row accounting's. */
void guard_evaluator_init(struct guard_evaluator *evaluator, const struct guards *guards,
                          bool fold_case, struct journal *journal, const struct map *records);
/* From a map of state records. */
void guard_evaluator_load(struct guard_evaluator *evaluator, const struct map *records);
/* It is added if need be, for an empty table, and will be saved. */
struct watch *guard_evaluator_watch(struct guard_evaluator *evaluator, const char *db,
                                    const char *name);
void guard_evaluator_save(struct guard_evaluator *evaluator, struct state *state);
void guard_evaluator_free(struct guard_evaluator *evaluator);

/* Notes the routed batch's changes in the journal, and lists on it what is only to be reported. If
 * a guard is to freeze, it gives that alert, and the place in the batch before which to stop. */
cJSON *guard_evaluator_judge(struct guard_evaluator *evaluator, struct routed_batch *routed,
                             size_t *source);
