#include "common/config/layout_rules.h"

#include <stdlib.h>

#include "common/config/members.h"
#include "common/model/selection.h"

enum key { TABLES, ENGINE, ORDER_BY, PARTITION_BY };

const char *const layout_rule_keys[] = {"tables", "engine", "orderBy", "partitionBy", NULL};

static bool read_member(void *item, int key, const cJSON *value, struct error *err)
{
    struct layout_rule *rule = item;
    if (key == TABLES || key == ORDER_BY)
        return member_names(value, key == TABLES ? &rule->tables : &rule->order_by, err);
    return member_text(value, false, key == ENGINE ? &rule->engine : &rule->partition_by, err);
}

static bool read_rule(void *all, const cJSON *object, const char *path, struct error *err)
{
    struct layout_rules *rules = all;
    struct layout_rule *rule = APPEND(rules->items, rules->count);
    return members_read(object, path, layout_rule_keys, read_member, rule, err) &&
           (!rule->tables.count || members_check_tables(&rule->tables, path, err));
}

bool layout_rules_read(void *rules, const cJSON *json, struct error *err)
{
    layout_rules_free(rules);
    return items_read(json, "sink.layouts", read_rule, rules, err);
}

void layout_rules_free(void *freed)
{
    struct layout_rules *rules = freed;
    for (size_t i = 0; i < rules->count; i++) {
        strings_free(&rules->items[i].tables);
        strings_free(&rules->items[i].order_by);
        free(rules->items[i].engine);
        free(rules->items[i].partition_by);
    }
    free(rules->items);
    *rules = (struct layout_rules){0};
}

const struct layout_rule *layout_rules_find(const struct layout_rules *rules, const char *db,
                                            const char *name, bool fold_case)
{
    for (size_t i = 0; i < rules->count; i++)
        if (!rules->items[i].tables.count ||
            patterns_match(&rules->items[i].tables, db, name, fold_case))
            return &rules->items[i];
    return NULL;
}
