/* dirty_store.h: the job's dirty records, in an SQLite file of its state directory.
 *
 * Invariant: a record is durable before the checkpoint that moves past its row. The file therefore
 * commits first. Each record carries the numbers of the checkpoints that add it and settle it, and
 * a start undoes whatever belongs to a checkpoint that never committed. */
#pragma once

#include "cdc/dirty/dirty.h"
#include "common/base/error.h"
#include "common/base/map.h"
#include "common/state/side_replication.h"

#define DIRTY_OUTSTANDING_SET (1U << DIRTY_OUTSTANDING | 1U << DIRTY_REPLAYING)
#define DIRTY_LISTED_SET (DIRTY_OUTSTANDING_SET | 1U << DIRTY_SUPERSEDED)

/* Selects records. A member that is zero or empty selects all, except the set of statuses. */
struct dirty_filter {
    unsigned statuses, stages; /* a bit for each */
    int64_t first_id, last_id;
    int64_t latest; /* only so many, newest first and with their texts */
    struct strings tables, kinds, ids;
    const char *db, *table; /* exactly; borrowed */
    const struct map *but;  /* the ids of tables to leave out; borrowed */
};

/* Adds a term such as "stage=write", as a command's option gives it. */
bool dirty_filter_add_term(struct dirty_filter *filter, const char *term, struct error *err);
bool dirty_filter_passes(const struct dirty_filter *filter,
                         const struct dirty *dirty); /* ignores first_id and last_id */
void dirty_filter_free(struct dirty_filter *filter);

struct dirty_store;

/* Opens the store as it was at the checkpoint `sequence`. No file is made before the first record.
 * NULL on failure. */
struct dirty_store *dirty_store_open(const char *directory, uint64_t sequence, struct error *err);
/* Forgets what has not been saved. Takes NULL. */
void dirty_store_close(struct dirty_store *dirty_store);

/* Visits the selected records in order of id, until `visit` fails. Without `with_texts`, the only
 * strings that are set are `db`, `table` and `kind`. */
bool dirty_store_each(struct dirty_store *dirty_store, const struct dirty_filter *filter,
                      bool with_texts,
                      bool (*visit)(void *context, const struct dirty *dirty, struct error *err),
                      void *context, struct error *err);

/* Only the process that has locked the state directory may call the rest. */

/* Adds the records that were replicated through the sink, undoes all that is newer than the
 * checkpoint, and drops settled records if they take more than `spare_bytes`. */
bool dirty_store_recover(struct dirty_store *dirty_store, struct side_replication *replication,
                         int64_t spare_bytes, struct error *err);
/* These changes belong to the next checkpoint. Adding a record sets its id. */
bool dirty_store_add(struct dirty_store *dirty_store, struct dirty *dirty, struct error *err);
bool dirty_store_mark(struct dirty_store *dirty_store, const struct dirty_filter *filter,
                      enum dirty_status status, struct error *err);
/* Makes the changes durable. If their checkpoint `follows` now, later changes belong to the one
 * after it. */
bool dirty_store_save(struct dirty_store *dirty_store, bool follows, struct error *err);
