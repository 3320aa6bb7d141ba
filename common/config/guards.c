#include "common/config/guards.h"

#include "common/config/limits.h"
#include "common/config/members.h"
#include "common/config/scalars.h"
#include "common/model/selection.h"

#define COUNTING_RULES "maxDeletedRows", "maxUpdatedRows", "maxRowCountChange", "maxNullShare"

const char *const rule_names[] = {COUNTING_RULES, "truncate", "drop", "dropColumn", NULL};

enum key { DDL = RULE_TRUNCATE, TABLES, WINDOW, LEAST_ROWS, ACTION };
enum { LONGEST_WINDOW_S = 31 * 86400, DEFAULT_LEAST_ROWS = 100 };

static struct rule *add_rule(struct guard *guard, int kind)
{
    struct rule *rule = APPEND(guard->rules, guard->rule_count);
    rule->kind = (enum rule_kind)kind;
    return rule;
}

static bool read_null_shares(struct guard *guard, const cJSON *shares, struct error *err)
{
    if (!cJSON_IsObject(shares))
        return error_set(err, ERROR_SETUP,
                         "give each column its fraction, such as {\"email\": 0.05}");
    for (const cJSON *share = shares->child; share; share = share->next) {
        struct rule *rule = add_rule(guard, RULE_NULLS);
        rule->column = string_copy(share->string);
        if (!member_fraction(share, &rule->limit, err))
            return error_wrap(err, "%s", share->string);
    }
    return true;
}

static bool read_statements(struct guard *guard, const cJSON *value, struct error *err)
{
    struct strings names = {0};
    bool ok = member_names(value, &names, err);
    for (size_t i = 0; ok && i < names.count; i++) {
        int choice = 0;
        ok = scalar_choice(names.items[i], rule_names + RULE_TRUNCATE, &choice, err);
        add_rule(guard, RULE_TRUNCATE + choice);
    }
    strings_free(&names);
    return ok;
}

static bool read_member(void *item, int key, const cJSON *value, struct error *err)
{
    struct guard *guard = item;
    switch (key) {
    case RULE_SWING:
        return member_fraction(value, &add_rule(guard, key)->limit, err);
    case RULE_NULLS:
        return read_null_shares(guard, value, err);
    case DDL:
        return read_statements(guard, value, err);
    case TABLES:
        return member_names(value, &guard->tables, err);
    case WINDOW:
        return member_number(value, 1, LONGEST_WINDOW_S, &guard->window_s, err);
    case LEAST_ROWS:
        return member_number(value, 1, MOST_RECORDS, &guard->least_rows, err);
    case ACTION:
        return member_choice(value, (const char *[]){"freeze", "alert", NULL}, &guard->action, err);
    default:
        return member_number(value, 0, MOST_RECORDS, &add_rule(guard, key)->limit, err);
    }
}

static unsigned kinds_of(const struct guard *guard)
{
    unsigned kinds = 0;
    for (size_t i = 0; i < guard->rule_count; i++)
        kinds |= 1U << guard->rules[i].kind;
    return kinds;
}

static bool check_rules(const struct guard *guard, const char *path, struct error *err)
{
    unsigned kinds = kinds_of(guard);
    if (!kinds)
        return error_set(err, ERROR_SETUP,
                         "%s has no rule. Give it maxDeletedRows, maxUpdatedRows, "
                         "maxRowCountChange, maxNullShare or ddl",
                         path);
    if (guard->window_s && !(kinds & ROW_RULES))
        return error_set(err, ERROR_SETUP,
                         "%s.windowSeconds is only for rules that count rows. Take it out", path);
    return !guard->least_rows || kinds & (1U << RULE_SWING | 1U << RULE_NULLS) ||
           error_set(err, ERROR_SETUP,
                     "%s.minRows is only for maxRowCountChange and maxNullShare. Take it out",
                     path);
}

const char *const guard_keys[] = {COUNTING_RULES, "ddl",    "tables", "windowSeconds",
                                  "minRows",      "action", NULL};

static bool read_guard(void *all, const cJSON *object, const char *path, struct error *err)
{
    struct guards *guards = all;
    struct guard *guard = APPEND(guards->items, guards->count);
    bool ok = members_read(object, path, guard_keys, read_member, guard, err) &&
              members_check_tables(&guard->tables, path, err) && check_rules(guard, path, err);
    guard->least_rows = guard->least_rows ? guard->least_rows : DEFAULT_LEAST_ROWS;
    return ok;
}

bool guards_read(void *guards, const cJSON *json, struct error *err)
{
    guards_free(guards);
    return items_read(json, "guards", read_guard, guards, err);
}

void guards_free(void *freed)
{
    struct guards *guards = freed;
    for (size_t i = 0; i < guards->count; i++) {
        struct guard *guard = &guards->items[i];
        for (size_t rule = 0; rule < guard->rule_count; rule++)
            free(guard->rules[rule].column);
        free(guard->rules);
        strings_free(&guard->tables);
    }
    free(guards->items);
    *guards = (struct guards){0};
}

unsigned guards_rules(const struct guards *guards, const char *db, const char *name, bool fold_case)
{
    unsigned kinds = 0;
    for (size_t i = 0; i < guards->count; i++)
        if (!db || patterns_match(&guards->items[i].tables, db, name, fold_case))
            kinds |= kinds_of(&guards->items[i]);
    return kinds;
}
