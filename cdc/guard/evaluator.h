/* evaluator.h: checks each transaction against the job's guards before any of its guarded rows is
 * delivered.
 *
 * The tail counts a transaction's rows in advance, and sends the totals with its first guarded row
 * (see impact.h). The evaluator adds them to each rule's window, and reports the rules that are
 * exceeded. It also keeps each table's row count. All of this goes through the row accounting's
 * journal, so it is undone along with the counts when a batch is cut. */
#pragma once

#include "cdc/guard/trip.h"
#include "cdc/route/routed_batch.h"
#include "common/state/state.h"

struct guard_evaluator {
    const struct guards *guards;
    bool fold_case;
    struct journal *journal;
    struct map watches; /* by the table's id, guarded or not */
    struct map changed; /* the watches whose state records are out of date */
    struct map gone;    /* those whose tables are gone; each is forgotten once it is blank */
    int64_t time_ms;    /* of the latest change from the binlog that is part of a checkpoint */
};

/* Loads what the state records say of each table. The journal is the row accounting's. */
void guard_evaluator_init(struct guard_evaluator *evaluator, const struct guards *guards,
                          bool fold_case, struct journal *journal, const struct map *records);
/* Gives the table's watch, and marks it for saving. A new watch takes the table to be empty. */
struct watch *guard_evaluator_watch(struct guard_evaluator *evaluator, const char *db,
                                    const char *name);
/* Notes that the table with this id has left the table registry, or is in it. */
void guard_evaluator_note_table(struct guard_evaluator *evaluator, const char *id, bool is_gone);
/* Call it for a batch that is now part of a checkpoint. */
void guard_evaluator_note_time(struct guard_evaluator *evaluator, const struct batch *batch);
void guard_evaluator_save(struct guard_evaluator *evaluator, struct state *state);
void guard_evaluator_free(struct guard_evaluator *evaluator);

/* Checks the batch's changes, and attaches to it the alerts of guards that only report. If a guard
 * is to freeze a table, gives that alert and sets *source to the index of the first change that
 * must not be delivered. Otherwise gives NULL. */
cJSON *guard_evaluator_judge(struct guard_evaluator *evaluator, struct routed_batch *routed,
                             size_t *source);
