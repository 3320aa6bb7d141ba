/* budget.h: one error limit, and how much of it the tables under it have used.
 *
 * Every test is strictly-greater, in integers. A failure says which limit is exceeded. */
#pragma once

#include "common/base/journal.h"
#include "common/config/limits.h"

struct budget {
    const struct error_limit *settings;
    const struct limit *limit;
    const char *db, *table; /* that has it to itself, or NULL; borrowed */
    uint64_t read, copied, tailed;
    uint64_t outstanding, copied_outstanding; /* outstanding, and not being replayed */

    uint64_t replaying;

    /* The ordinals of the dirty records in the window, oldest first. */
    uint64_t *ordinals, first, end;
    size_t capacity;
};

/* Notes a dirty record from the tail. Its ordinal must be above those before. */
void budget_add_ordinal(struct budget *budget, uint64_t ordinal, struct journal *journal);
/* Drops those that have left the window. Nothing before it can be undone. */
void budget_compact(struct budget *budget);

bool budget_check_count(const struct budget *budget, struct error *err);
/* For a new record. A replay makes room for the binlog before it, but only for one limit's worth.
 */
bool budget_check_room(const struct budget *budget, struct error *err);
/* As it is once the tail has read that many. */
bool budget_check_window(struct budget *budget, uint64_t tailed, struct journal *journal,
                         struct error *err);
bool budget_check_snapshot(const struct budget *budget, struct error *err);
bool budget_check_job(const struct budget *budget, struct error *err);
