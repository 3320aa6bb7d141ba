/* guards.h: the job's `guards`, as written. cdc/guard/ enforces them. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"

enum rule_kind {
    RULE_DELETED,
    RULE_UPDATED,
    RULE_SWING,
    RULE_NULLS,
    RULE_TRUNCATE,
    RULE_DROP,
    RULE_DROP_COLUMN,
};

enum { ROW_RULES = (1U << RULE_TRUNCATE) - 1 }; /* a bit for each that counts rows */

/* The names that a job uses, in the order of enum rule_kind, and ending with NULL. */
extern const char *const rule_names[];

enum guard_action { GUARD_FREEZE, GUARD_ALERT };

struct rule {
    enum rule_kind kind;
    int64_t limit; /* rows, or parts of FRACTION_WHOLE */
    char *column;  /* whose NULLs count */
};

struct guard {
    struct strings tables;
    struct rule *rules;
    size_t rule_count;
    int64_t window_s;   /* 0 for one transaction */
    int64_t least_rows; /* the fewest rows on which a fraction is judged */
    int action;         /* enum guard_action */
};

struct guards {
    struct guard *items;
    size_t count;
};

/* Both take a struct guards. Reading replaces what it held. */
bool guards_read(void *guards, const cJSON *json, struct error *err);
void guards_free(void *guards);

/* A bit for each kind of rule that the table has; with a NULL `db`, that any table has. */
unsigned guards_rules(const struct guards *guards, const char *db, const char *name,
                      bool fold_case);

/* The keys that each object of the list may have, ending with NULL. */
extern const char *const guard_keys[];
