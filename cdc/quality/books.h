/* books.h: counts each event once, for its table and for the job, and holds them to their limits.
 *
 * Invariant: what has been read is the sum of what is written, filtered, dirty and discarded. */
#pragma once

#include "cdc/job/job.h"
#include "cdc/quality/account.h"
#include "cdc/quality/budget.h"
#include "cdc/quality/quarantine.h"
#include "cdc/route/lot.h"
#include "cdc/state/state.h"
#include "cdc/state/status.h"

/* Set the first three members, and zero the rest. */
struct books {
    const struct job *job;
    bool fold_case;
    struct counts counts;
    struct map accounts;
    struct map changed; /* those whose records are out of date */
    struct budget common;
    uint64_t stored_bytes;
    uint64_t replaying; /* as of the last review */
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

/* Holds what is outstanding to the limits that apply as that activity begins. */
bool books_check(const struct books *books, enum activity activity, struct error *err);

/* Stages the records of the accounts that have changed. */
void books_save(struct books *books, struct state *state);
