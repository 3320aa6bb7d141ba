/* pools.h: the job's freeze pools and frozen tables, as its state records have them.
 *
 * A pool is one freeze: its cause, its tables and its tasks. A table can be in several pools, but
 * has only one hold.
 *
 * Invariant: the hold lasts from the table's first freeze until its changes are delivered or
 * dropped, and no thaw of it begins while a frozen pool still has the table. */
#pragma once

#include "cdc/pools/hold.h"

enum pool_stage {
    POOL_FROZEN,
    POOL_THAWING,   /* its tables are on their way to the sink */
    POOL_DELIVERED, /* only its tasks are left */
    POOL_CLOSED,
};

struct pool {
    uint64_t number;
    int64_t since_ms;
    enum pool_stage stage;
    bool is_paused, is_abandoned;
    cJSON *cause;         /* the JSON of an alert, with at least an event and a message */
    struct map tables;    /* by id, with only their names */
    struct strings tasks; /* named by the user, in place of all that are downstream */
};

/* All zeros is no pools. */
struct pools {
    bool fold_case;
    struct pool **items; /* oldest first */
    size_t count;
    struct map holds;   /* by the table's id */
    struct map changed; /* the keys of the records that are out of date */
};

/* Adds the pools and holds that a map of state records has. */
bool pools_load(struct pools *pools, const struct map *records, struct error *err);
/* Adds the records that are out of date to the batch. */
void pools_save(struct pools *pools, struct batch *batch);
void pools_free(struct pools *pools);

/* Both mark a state record as out of date. */
void pools_touch(struct pools *pools, const struct pool *pool);
void pools_touch_hold(struct pools *pools, const struct hold *hold);

/* Both return NULL if there is none. */
struct pool *pools_find(const struct pools *pools, uint64_t number);
struct hold *pools_hold_by_token(const struct pools *pools, uint64_t token);
/* Returns another frozen pool that has the table, or NULL. */
const struct pool *pools_other_frozen_with(const struct pools *pools, const struct pool *pool,
                                           const char *id);
size_t pools_count_at(const struct pools *pools, enum pool_stage stage);
bool pools_have_thawing_hold(const struct pools *pools);

/* Adds a frozen pool without tables, and takes the cause over. */
struct pool *pools_open(struct pools *pools, cJSON *cause, int64_t since_ms);
/* Adds the table to the pool. If the table was thawing, that stops. */
void pools_add_table(struct pools *pools, struct pool *pool, const char *db, const char *name);
/* Gives up the hold's thaw, and with it the thaw of its pools and of their other tables. */
void pools_refreeze(struct pools *pools, struct hold *hold, const char *why);
/* Starting afresh removes every state record, but the pools outlast it. This has them saved again,
 * with their holds emptied. */
void pools_start_afresh(struct pools *pools);
/* Records why no hold can be netted, unless `why` is NULL. */
void pools_note_inexact(struct pools *pools, const char *why);
/* Removes the hold and frees it. */
void pools_remove_hold(struct pools *pools, struct hold *hold);
/* Moves each thawing pool whose holds are gone to POOL_DELIVERED. The sink must have their changes.
 */
void pools_note_delivery(struct pools *pools);
/* Closes the pool, and forgets the oldest closed one if there are too many. */
void pools_close(struct pools *pools, struct pool *pool);

/* Tells a pool from one that had the same number before a reset. */
struct pool_key {
    char text[48];
};
struct pool_key pool_key(const struct pool *pool);
/* Adds "db.table" for each of the pool's tables. */
void pool_list_tables(const struct pool *pool, struct strings *names);
