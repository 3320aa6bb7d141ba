/* freeze_request.h: what a user or a guard asks of the pools. A command tries its order on a copy
 * of them, so that it is refused for the same reasons as in the job. */
#pragma once

#include "cdc/freeze/pools.h"
#include "common/model/table_registry.h"

enum verb {
    VERB_FREEZE,
    VERB_ADD,
    VERB_THAW,
    VERB_ABANDON,
    VERB_PAUSE,
    VERB_RESUME,
    VERB_RETRY,
    VERB_FORCE,
};

/* In that order, and ending with NULL. */
extern const char *const verb_names[];

/* All zeros is an empty order to freeze. */
struct freeze_request {
    enum verb verb;
    uint64_t pool; /* 0 for the only one that it can mean */
    enum thaw how;
    struct strings tables; /* patterns */
    struct strings tasks;
    /* Of a freeze, as an alert has it. Its "names" are further tables, which need not be known. */
    cJSON *cause;
    int64_t time_ms;
};

char *freeze_request_to_text(const struct freeze_request *request);
struct freeze_request freeze_request_from_text(const char *text);
void freeze_request_free(struct freeze_request *request);

/* A hold that is given up, whose table is to be copied again or marked as stale. */
struct dropped {
    struct table *table; /* only its names */
    enum thaw how;
    bool had_changes;
};

/* Set the first three members, and zero the rest. */
struct freeze_context {
    struct pools *pools;
    const struct table_registry *registry;
    const struct strings *tasks; /* the names of the job's */
    struct dropped *dropped;
    size_t dropped_count;
};

void freeze_context_free(struct freeze_context *context);

/* The pool with that number; or for 0, the only one that the verb can mean. NULL on failure. */
struct pool *pools_choose(const struct pools *pools, uint64_t number, enum verb verb,
                          struct error *err);

/* Sets the order's pool. After a failure, nothing has changed. What it asks of tasks is left to the
 * dispatcher. */
bool freeze_request_apply(struct freeze_request *request, struct freeze_context *context,
                          struct error *err);
