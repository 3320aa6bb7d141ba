/* watch.h: a watch holds the guard rules that apply to one table, with their windows and the
 * table's row count. */
#pragma once

#include "cdc/guard/window.h"
#include "common/config/guards.h"
#include "common/model/table.h"

/* One rule of one guard. */
struct check {
    const struct guard *guard;
    const struct rule *rule;
    size_t guard_number;
    struct sliding_window *window; /* NULL without a window */
    const struct column *column;   /* of maxNullShare, in the latest definition; or NULL */
};

struct watch {
    struct table *table;      /* only its names */
    struct table *definition; /* the latest that was judged, or NULL */
    struct check *checks;
    size_t check_count;
    bool counts_rows; /* some rule needs the row count */
    bool is_on_record;
    int64_t exempt_until_ms; /* changes up to then are not checked, as after a thaw */
    uint64_t rows;           /* after the changes so far; may be negative, in two's complement */
    uint64_t uncounted;      /* 1 if `rows` is unknown; an integer for the journal's sake */
};

struct watch *watch_new(const struct guards *guards, const char *db, const char *name,
                        bool fold_case);
void watch_free(void *watch);
/* Looks the rules' columns up in a new definition of the table. */
void watch_define(struct watch *watch, struct table *definition);
bool watch_has(const struct watch *watch, enum rule_kind kind);
/* Whether a new watch would judge alike from that time of the source's on. */
bool watch_is_blank(const struct watch *watch, int64_t time_ms);

/* Gives the watch's state record, or NULL if it has neither a row count nor a window. */
cJSON *watch_to_json(const struct watch *watch);
void watch_from_json(struct watch *watch, const cJSON *json);
