/* accounting.h: counts each event once, for its table and for the job, and enforces the error
 * limits.
 *
 * A routed batch is counted before it is written. Every addition goes through a journal, so if a
 * limit is exceeded or the sink rejects a row, the pipeline can undo the counts, cut the batch and
 * count it again. The counts become final when it confirms them.
 *
 * Invariant: read = written + filtered + held + dirty + discarded. */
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
    const struct map *frozen; /* the ids of the frozen tables */
    struct counts counts;
    struct map accounts;
    struct map changed;   /* the accounts whose state records are out of date */
    struct map gone;      /* for each account whose table is gone: the number of its drop, by id */
    uint64_t drops;       /* in this attempt */
    uint64_t saved_drops; /* how many of those earlier checkpoints have */
    struct budget common;
    uint64_t stored_bytes;
    uint64_t replaying; /* records due for replay at the last review, frozen tables' apart */
    const struct budget *breached; /* the limit that was last exceeded without a row error */
    struct journal journal;
};

/* `counts` are the job's totals so far. Call accounting_review before entering any batch. */
void accounting_init(struct accounting *accounting, const struct job *job, bool fold_case,
                     const struct map *frozen, struct counts counts);
void accounting_free(struct accounting *accounting);

/* Recomputes each limit's use from the accounts and the dirty store. Earlier counting can no longer
 * be undone. */
bool accounting_review(struct accounting *accounting, struct dirty_store *dirty_store,
                       struct error *err);

/* Counts a batch, whose row errors must have been described. Fails at the first change that exceeds
 * a limit, and then gives its index in the source's batch and its row error, if any. */
bool accounting_enter(struct accounting *accounting, const struct routed_batch *routed,
                      size_t *source, const struct row_error **row_error, struct error *err);
/* Each accounting_enter is followed by one of these, which undo or confirm all that has been
 * counted since the last such call. */
void accounting_undo(struct accounting *accounting);
void accounting_confirm(struct accounting *accounting);

/* Adds a batch that is now part of a checkpoint to its tables' nets (common/model/row_count.h). */
void accounting_add_nets(struct accounting *accounting, const struct batch *batch);

/* Notes that the table with this id has left the table registry, or is in it. Call it for a batch
 * that is now part of a checkpoint, before accounting_add_nets. */
void accounting_note_table(struct accounting *accounting, const char *id, bool is_gone);

/* Recounts an outstanding dirty record as discarded, or else as filtered. Call accounting_review
 * afterwards. */
void accounting_write_off(struct accounting *accounting, const struct dirty *dirty, bool discards);

/* Recounts all of the table's held rows as discarded, or else as filtered. */
void accounting_write_off_held(struct accounting *accounting, const struct table *table,
                               bool discards);

/* Whether the account's table has dirty records under that limit, and is not yet frozen. */
bool accounting_is_at_fault(const struct accounting *accounting, const struct account *account,
                            const struct budget *budget);

/* Checks the outstanding records against the limits that apply when that activity begins. */
bool accounting_check(struct accounting *accounting, enum activity activity, struct error *err);

/* Puts the changed accounts in the state, for its next commit. First it adds those of tables that
 * are gone to one total, apart from the latest and those with held or dirty changes. If the sink
 * `can_lose` that commit's events, the tables that it drops stay too: the next start would know
 * them only by their accounts. */
void accounting_save(struct accounting *accounting, struct state *state, bool can_lose);
