/* watch.h: one table's guards, and what they have to remember of it. */
#pragma once

#include "cdc/guard/meter.h"
#include "common/config/guards.h"
#include "common/model/table.h"

/* One rule of one guard. */
struct check {
    const struct guard *guard;
    const struct rule *rule;
    size_t guard_number;
    struct meter *meter;         /* NULL without a window */
    const struct column *column; /* the rule's, in the watch's definition; or NULL */
};

struct watch {
    struct table *table;      /* only its names */
    struct table *definition; /* the latest that was judged, or NULL */
    struct check *checks;
    size_t check_count;
    bool counts_rows; /* some rule needs them */
    bool is_on_record;
    int64_t excused_ms; /* what the source did up to then is not judged */
    uint64_t rows;      /* that the table has after the changes so far, as two's complement */
    uint64_t uncounted; /* 1 if that is not known, as when it was never copied */
};

struct watch *watch_new(const struct guards *guards, const char *db, const char *name,
                        bool fold_case);
void watch_free(void *watch);
/* Finds the checks' columns in it. */
void watch_define(struct watch *watch, struct table *definition);
bool watch_has(const struct watch *watch, enum rule_kind kind);

/* NULL if it has nothing to remember. */
cJSON *watch_to_json(const struct watch *watch);
void watch_from_json(struct watch *watch, const cJSON *json);
