/* books.h: counts each event once, for its table and for the job, and holds them to their limits.
 *
 * Invariant: what has been read is the sum of what is written, filtered, held, dirty and discarded.
 */
#pragma once

#include "cdc/dirty/account.h"
#include "cdc/dirty/budget.h"
#include "cdc/dirty/quarantine.h"
#include "cdc/route/lot.h"
#include "common/config/job.h"
#include "common/state/state.h"
#include "common/state/status.h"

/* Set the first four members, and zero the rest. */
struct books {
    const struct job *job;
    bool fold_case;
    const struct map *frozen; /* the ids of those tables */
    struct counts counts;
    struct map accounts;
    struct map changed; /* those whose records are out of date */
    struct budget common;
    uint64_t stored_bytes;
    uint64_t replaying; /* as of the last review; but for frozen tables', which have to wait */
    const struct budget *breached; /* by the last failure that had no flaw */
    struct journal journal;
};

void books_free(struct books *books);

/* Works the budgets out afresh. Nothing before it can be undone. */
bool books_review(struct books *books, struct quarantine *quarantine, struct error *err);

/* Its flaws must have their records. It fails at the first change that exceeds a limit, and gives
 * its place in the batch, and its flaw if it has one. */
bool books_enter(struct books *books, const struct lot *lot, size_t *source,
                 const struct flaw **flaw, struct error *err);
/* One of these follows: all that has been entered since the last is taken back, or stands. */
void books_undo(struct books *books);
void books_confirm(struct books *books);

/* Counts an outstanding record as discarded, or else as filtered. A review must follow. */
void books_write_off(struct books *books, const struct dirty *dirty, bool discards);

/* The same for all that still counts as held for the table. */
void books_write_off_held(struct books *books, const struct table *table, bool discards);

/* Whether the table is to be frozen for that budget's breach. */
bool books_blame(const struct books *books, const struct account *account,
                 const struct budget *budget);

/* Holds what is outstanding to the limits that apply as that activity begins. */
bool books_check(struct books *books, enum activity activity, struct error *err);

/* Stages the records of the accounts that have changed. */
void books_save(struct books *books, struct state *state);
