/* layout_rules.h: the job's `sink.layouts`, which chooses how ClickHouse lays new tables out. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"

/* What is not given is NULL or empty. */
struct layout_rule {
    struct strings tables; /* patterns of the source's names; without any, every table */
    char *engine;
    struct strings order_by; /* the target's columns */
    char *partition_by;      /* as SQL */
};

struct layout_rules {
    struct layout_rule *items;
    size_t count;
};

/* Both take a struct layout_rules. Reading replaces what it held. */
bool layout_rules_read(void *rules, const cJSON *json, struct error *err);
void layout_rules_free(void *rules);

/* The first rule for the source's table, or NULL. */
const struct layout_rule *layout_rules_find(const struct layout_rules *rules, const char *db,
                                            const char *name, bool fold_case);

/* The keys that each object of the list may have, ending with NULL. */
extern const char *const layout_rule_keys[];
