/* dirty_store.h: the job's dirty records, in a file of its directory.
 *
 * Invariant: a record is durable before the checkpoint that moves past it. So each carries the
 * numbers of the checkpoints that begin and end it, and what no checkpoint has confirmed is undone.
 */
#pragma once

#include "cdc/dirty/dirty.h"
#include "common/base/error.h"
#include "common/base/map.h"
#include "common/state/side_replication.h"

#define FATES_OUTSTANDING (1U << FATE_OUTSTANDING | 1U << FATE_REPLAYING)
#define FATES_LISTED (FATES_OUTSTANDING | 1U << FATE_SUPERSEDED)

/* Which records are meant. Apart from the fates, what is zero or empty lets all through. */
struct dirty_filter {
    unsigned fates, stages; /* a bit for each */
    int64_t first_id, last_id;
    int64_t latest; /* only so many, newest first and with their texts */
    struct strings tables, kinds, ids;
    const char *db, *table; /* exactly; borrowed */
    const struct map *but;  /* the ids of tables to leave out; borrowed */
};

/* Adds a term such as "stage=write", as a command's option gives it. */
bool dirty_filter_add_term(struct dirty_filter *filter, const char *term, struct error *err);
bool dirty_filter_passes(const struct dirty_filter *filter,
                         const struct dirty *dirty); /* but for the range of ids */
void dirty_filter_free(struct dirty_filter *filter);

struct dirty_store;

/* It shows the records as of that checkpoint. No file is made before the first record. NULL on
 * failure. */
struct dirty_store *dirty_store_open(const char *directory, uint64_t sequence, struct error *err);
/* Forgets what has not been saved. Takes NULL. */
void dirty_store_close(struct dirty_store *dirty_store);

/* In order of id, for as long as `visit` succeeds. Without `with_texts`, the strings are only the
 * table's and the kind. */
bool dirty_store_each(struct dirty_store *dirty_store, const struct dirty_filter *filter,
                      bool with_texts,
                      bool (*visit)(void *context, const struct dirty *dirty, struct error *err),
                      void *context, struct error *err);

/* The rest is for the directory's owner. */

/* Adds the records that have come with the job, undoes all after its checkpoint, and drops settled
 * records if they take more than `spare_bytes`. */
bool dirty_store_recover(struct dirty_store *dirty_store, struct side_replication *replication,
                         int64_t spare_bytes, struct error *err);
/* These belong to the next checkpoint. Adding sets the id. */
bool dirty_store_add(struct dirty_store *dirty_store, struct dirty *dirty, struct error *err);
bool dirty_store_mark(struct dirty_store *dirty_store, const struct dirty_filter *filter,
                      enum fate fate, struct error *err);
/* Makes them durable. If that checkpoint `follows`, later ones belong to the one after it. */
bool dirty_store_save(struct dirty_store *dirty_store, bool follows, struct error *err);
