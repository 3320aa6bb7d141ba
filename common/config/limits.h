/* limits.h: the job's `errorLimit`, as written. cdc/dirty/ enforces it. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"

#define NO_LIMIT INT64_C(-1)
#define MOST_RECORDS INT64_C(1000000000000000)

struct limit {
    int64_t record;        /* or NO_LIMIT */
    int64_t share;         /* in parts of FRACTION_WHOLE, or NO_LIMIT */
    struct strings tables; /* each has this limit to itself; empty for the job's limit */
};

struct table_limits {
    struct limit *items;
    size_t count;
};

enum breach_action { BREACH_FAIL, BREACH_FREEZE };

struct error_limit {
    struct limit common;
    struct table_limits own;
    int64_t window, most_logged, store_bytes, exit_code;
    int action; /* enum breach_action */
    bool stores_rows;
    char *topic;
};

/* Both take a struct table_limits. Reading replaces what it held. */
bool table_limits_read(void *limits, const cJSON *json, struct error *err);
void table_limits_free(void *limits);

/* A limit with neither a count nor a share becomes one that allows no dirty record. */
void limit_resolve(struct limit *limit);
/* The first limit that names the table, or else the job's. */
const struct limit *limit_of(const struct error_limit *limits, const char *db, const char *name,
                             bool fold_case);
/* Whether any dirty record can pass. */
bool limits_tolerate(const struct error_limit *limits);

/* The keys that each object of the list may have, ending with NULL. */
extern const char *const table_limit_keys[];
