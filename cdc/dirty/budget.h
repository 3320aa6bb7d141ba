/* budget.h: one error limit, and how much of it the tables under it have used.
 *
 * A check fails only if the limit is strictly exceeded. It works in integers, and its message names
 * the setting. For the sliding window, the rows that the tail reads are numbered from 1, and the
 * budget keeps the numbers (ordinals) of the dirty ones. */
#pragma once

#include "common/base/journal.h"
#include "common/config/limits.h"

struct budget {
    const struct error_limit *settings;
    const struct limit *limit;
    const char *db, *table; /* the one table under this limit, or NULL; borrowed */
    uint64_t read, copied, tailed;
    uint64_t outstanding, copied_outstanding; /* dirty records, apart from those in a replay */

    uint64_t replaying;

    /* The ordinals of the dirty records in the window, oldest first. */
    uint64_t *ordinals, first, end;
    size_t capacity;
};

/* Notes a dirty record from the tail. Ordinals must ascend by the time the window is checked. */
void budget_add_ordinal(struct budget *budget, uint64_t ordinal, struct journal *journal);
/* Forgets the ordinals that have left the window. Earlier additions can no longer be undone. */
void budget_compact(struct budget *budget);

bool budget_check_count(const struct budget *budget, struct error *err);
/* Checks the count limit after a new dirty record. Records in a replay are left out, so that the
 * job can reach the replay's boundary, but the total may not pass twice the limit. */
bool budget_check_room(const struct budget *budget, struct error *err);
/* Checks the share of dirty records in the window that ends at the tail's row number `tailed`. */
bool budget_check_window(struct budget *budget, uint64_t tailed, struct journal *journal,
                         struct error *err);
bool budget_check_snapshot(const struct budget *budget, struct error *err);
bool budget_check_job(const struct budget *budget, struct error *err);
