/* pools.h: the job's freeze pools and frozen tables, as its state records have them.
 *
 * Invariant: a table has a hold from the first pool that takes it in until its changes are out of
 * the way, which no thaw begins while a frozen pool still has the table. */
#pragma once

#include "cdc/freeze/hold.h"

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
    cJSON *cause;         /* as an alert has it, with at least an event and a message */
    struct map tables;    /* by id, with only their names */
    struct strings tasks; /* that it was given, rather than all downstream */
};

/* Set the first member, and zero the rest. */
struct pools {
    bool fold_case;
    struct pool **items; /* oldest first */
    size_t count;
    struct map holds;   /* by the table's id */
    struct map changed; /* the keys of the records that are out of date */
};

/* From a map of state records. */
bool pools_load(struct pools *pools, const struct map *records, struct error *err);
/* Adds the records that are out of date to the batch. */
void pools_save(struct pools *pools, struct batch *batch);
void pools_free(struct pools *pools);

/* Each notes that a record is out of date. */
void pools_touch(struct pools *pools, const struct pool *pool);
void pools_touch_hold(struct pools *pools, const struct hold *hold);

/* Both give NULL if there is none. */
struct pool *pools_find(const struct pools *pools, uint64_t number);
struct hold *pools_hold_by_token(const struct pools *pools, uint64_t token);
/* Another frozen pool that has the table, or NULL. */
const struct pool *pools_other_frozen_with(const struct pools *pools, const struct pool *pool,
                                           const char *id);
size_t pools_count_at(const struct pools *pools, enum pool_stage stage);
bool pools_have_thawing_hold(const struct pools *pools);

/* Takes the cause over. */
struct pool *pools_open(struct pools *pools, cJSON *cause, int64_t since_ms);
/* If the table was thawing, that stops. */
void pools_take_in(struct pools *pools, struct pool *pool, const char *db, const char *name);
/* Gives its thaw up, and with it that of its pools and their other tables. */
void pools_refreeze(struct pools *pools, struct hold *hold, const char *why);
/* Frees it. */
void pools_remove_hold(struct pools *pools, struct hold *hold);
/* The sink has all that has left the holds. */
void pools_note_delivery(struct pools *pools);
/* Forgets the oldest of those that are closed. */
void pools_close(struct pools *pools, struct pool *pool);

/* Tells it from a pool with the same number before a reset. */
struct pool_key {
    char text[48];
};
struct pool_key pool_key(const struct pool *pool);
/* Adds "db.table" for each. */
void pool_list_tables(const struct pool *pool, struct strings *names);
