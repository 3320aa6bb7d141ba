/* earlier_rows.h: says when a load must keep the rows that an earlier load has left in a target
 * table, although the source no longer has them. */
#pragma once

#include "common/config/job.h"
#include "common/model/sink.h"

/* Says why a load must keep such rows of a table with a key, or gives NULL. */
const char *earlier_rows_protection(const struct job *job, const struct planned_table *planned,
                                    bool fold_case);
/* The same for a table that the source has dropped since the last load. */
const char *earlier_rows_protection_if_gone(const struct job *job,
                                            const struct planned_table *planned, bool fold_case);
/* Whether another table that the source still has goes to the same scope. */
bool earlier_rows_have_heir(const struct table_plan *table_plan,
                            const struct planned_table *planned);
/* Whether a guard could freeze the source's table, had it seen the rows that a load deletes. */
bool earlier_rows_are_guarded(const struct job *job, const struct table *source, bool fold_case);

/* The ids of the source tables whose vanished rows the target is to keep after a reset. */
struct kept_tables {
    struct map histories; /* the user has chosen that */
    struct map undecided; /* the user has yet to choose: they are frozen, or stale and waiting */
};

/* Reads them from the job's state records. */
void kept_tables_find(struct kept_tables *kept, const struct map *records);
void kept_tables_free(struct kept_tables *kept);
