#include "common/config/limits.h"

#include "common/config/members.h"
#include "common/model/selection.h"

enum key { TABLES, RECORD, PERCENTAGE };

static bool read_member(void *item, int key, const cJSON *value, struct error *err)
{
    struct limit *limit = item;
    if (key == TABLES)
        return member_names(value, &limit->tables, err);
    if (key == RECORD)
        return member_number(value, 0, MOST_RECORDS, &limit->record, err);
    return member_fraction(value, &limit->share, err);
}

const char *const table_limit_keys[] = {"tables", "record", "percentage", NULL};

static bool read_limit(void *all, const cJSON *object, const char *path, struct error *err)
{
    struct table_limits *limits = all;
    struct limit *limit = APPEND(limits->items, limits->count);
    limit->record = limit->share = NO_LIMIT;
    bool ok = members_read(object, path, table_limit_keys, read_member, limit, err) &&
              members_check_tables(&limit->tables, path, err);
    limit_resolve(limit);
    return ok;
}

bool table_limits_read(void *limits, const cJSON *json, struct error *err)
{
    table_limits_free(limits);
    return items_read(json, "errorLimit.tables", read_limit, limits, err);
}

void table_limits_free(void *freed)
{
    struct table_limits *limits = freed;
    for (size_t i = 0; i < limits->count; i++)
        strings_free(&limits->items[i].tables);
    free(limits->items);
    *limits = (struct table_limits){0};
}

void limit_resolve(struct limit *limit)
{
    if (limit->record == NO_LIMIT && limit->share == NO_LIMIT)
        limit->record = 0;
}

const struct limit *limit_of(const struct error_limit *limits, const char *db, const char *name,
                             bool fold_case)
{
    for (size_t i = 0; i < limits->own.count; i++)
        if (patterns_match(&limits->own.items[i].tables, db, name, fold_case))
            return &limits->own.items[i];
    return &limits->common;
}

bool limits_tolerate(const struct error_limit *limits)
{
    bool tolerates = limits->common.record != 0;
    for (size_t i = 0; i < limits->own.count; i++)
        tolerates |= limits->own.items[i].record != 0;
    return tolerates;
}
