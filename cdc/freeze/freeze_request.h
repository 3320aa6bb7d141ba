/* freeze_request.h: what a user or a guard asks of the pools. A command first tries its request on
 * a copy of the pools, so that it is refused for the same reasons as it would be in the job. */
#pragma once

#include "cdc/pools/pools.h"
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

/* The names of enum verb, ending with NULL. */
extern const char *const verb_names[];

/* All zeros is a request to freeze nothing. */
struct freeze_request {
    enum verb verb;
    uint64_t pool; /* the pool's number, or 0 if only one pool can be meant */
    enum thaw how;
    struct strings tables; /* patterns */
    struct strings tasks;
    /* Why tables are frozen, as the JSON of an alert. Its member "names" lists further tables to
     * freeze, which need not be in the table registry. */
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

/* What requests are applied to, and the holds that they have dropped. */
struct freeze_context {
    struct pools *pools;
    const struct table_registry *registry;
    const struct strings *tasks; /* the names of the job's tasks */
    struct dropped *dropped;
    size_t dropped_count;
    bool thaw_wants_rows; /* one of them thaws a table other than by discarding */
};

void freeze_context_free(struct freeze_context *context);

/* Returns the pool with that number, or for 0 the only one that the verb can mean. Returns NULL on
 * failure. */
struct pool *pools_choose(const struct pools *pools, uint64_t number, enum verb verb,
                          struct error *err);

/* Changes the pools, and sets the request's pool number. After a failure, nothing has changed. What
 * the request asks of tasks is left to the dispatcher. */
bool freeze_request_apply(struct freeze_request *request, struct freeze_context *context,
                          struct error *err);
