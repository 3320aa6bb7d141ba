/* accounting.h: counts each event once, for its table and for the job, and holds them to their
 * limits.
 *
 * Invariant: what has been read is the sum of what is written, filtered, held, dirty and discarded.
 */
#pragma once

#include "cdc/dirty/account.h"
#include "cdc/dirty/budget.h"
#include "cdc/dirty/dirty_store.h"
#include "cdc/route/routed_batch.h"
#include "common/config/job.h"
#include "common/state/state.h"
#include "common/state/status.h"

struct accounting {
    const struct job *job;
    bool fold_case;
    const struct map *frozen; /* the ids of those tables */
    struct counts counts;
    struct map accounts;
    struct map changed; /* those whose records are out of date */
    struct budget common;
    uint64_t stored_bytes;
    uint64_t replaying; /* as of the last review; but for frozen tables', which have to wait */
    const struct budget *breached; /* by the last failure that had no row error */
    struct journal journal;
};

/* `counts` are the job's totals so far. Call accounting_review before entering any batch. */
void accounting_init(struct accounting *accounting, const struct job *job, bool fold_case,
                     const struct map *frozen, struct counts counts);
void accounting_free(struct accounting *accounting);

/* Works the budgets out afresh. Nothing before it can be undone. */
bool accounting_review(struct accounting *accounting, struct dirty_store *dirty_store,
                       struct error *err);

/* Its row errors must have their records. It fails at the first change that exceeds a limit, and
 * gives its place in the batch, and its row error if it has one. */
bool accounting_enter(struct accounting *accounting, const struct routed_batch *routed,
                      size_t *source, const struct row_error **row_error, struct error *err);
/* One of these follows: all that has been entered since the last is taken back, or stands. */
void accounting_undo(struct accounting *accounting);
void accounting_confirm(struct accounting *accounting);

/* Counts an outstanding record as discarded, or else as filtered. A review must follow. */
void accounting_write_off(struct accounting *accounting, const struct dirty *dirty, bool discards);

/* The same for all that still counts as held for the table. */
void accounting_write_off_held(struct accounting *accounting, const struct table *table,
                               bool discards);

/* Whether the table is to be frozen for that budget's breach. */
bool accounting_blame(const struct accounting *accounting, const struct account *account,
                      const struct budget *budget);

/* Holds what is outstanding to the limits that apply as that activity begins. */
bool accounting_check(struct accounting *accounting, enum activity activity, struct error *err);

/* Stages the records of the accounts that have changed. */
void accounting_save(struct accounting *accounting, struct state *state);
