#include "cdc/guard/watch.h"

#include <inttypes.h>

#include "common/base/log.h"
#include "common/model/selection.h"

static void add_check(struct watch *watch, const struct guards *guards, size_t number,
                      const struct rule *rule)
{
    const struct guard *guard = &guards->items[number];
    bool has_window = guard->window_s && 1U << rule->kind & ROW_RULES;
    *APPEND(watch->checks, watch->check_count) = (struct check){
        guard, rule, number,
        .window = has_window ? memory_zeroed(1, sizeof(struct sliding_window)) : NULL};
    watch->counts_rows |= rule->kind == RULE_SWING || rule->kind == RULE_DELETED;
}

static void add_checks(struct watch *watch, const struct guards *guards, int action, bool fold_case)
{
    for (size_t i = 0; i < guards->count; i++) {
        const struct guard *guard = &guards->items[i];
        bool applies = guard->action == action && patterns_match(&guard->tables, watch->table->db,
                                                                 watch->table->name, fold_case);
        for (size_t rule = 0; applies && rule < guard->rule_count; rule++)
            add_check(watch, guards, i, &guard->rules[rule]);
    }
}

struct watch *watch_new(const struct guards *guards, const char *db, const char *name,
                        bool fold_case)
{
    struct watch *watch = memory_zeroed(1, sizeof *watch);
    watch->table = table_new(db, name);
    /* Rules that freeze come first, so that the others can join their alert; see choose_action. */
    add_checks(watch, guards, GUARD_FREEZE, fold_case);
    add_checks(watch, guards, GUARD_ALERT, fold_case);
    return watch;
}

void watch_free(void *freed)
{
    struct watch *watch = freed;
    for (size_t i = 0; i < watch->check_count; i++)
        free(watch->checks[i].window);
    free(watch->checks);
    table_release(watch->table);
    table_release(watch->definition);
    free(watch);
}

void watch_define(struct watch *watch, struct table *definition)
{
    if (definition == watch->definition)
        return;
    table_release(watch->definition);
    watch->definition = table_retain(definition);
    for (struct check *check = watch->checks; check < watch->checks + watch->check_count; check++) {
        const char *name = check->rule->column;
        if (name && !(check->column = table_find_column(definition, name)))
            log_warning("guards[%zu].maxNullShare: %s.%s has no column %s, which so is not judged",
                        check->guard_number, definition->db, definition->name, name);
    }
}

bool watch_has(const struct watch *watch, enum rule_kind kind)
{
    for (size_t i = 0; i < watch->check_count; i++)
        if (watch->checks[i].rule->kind == kind)
            return true;
    return false;
}

bool watch_is_blank(const struct watch *watch, int64_t time_ms)
{
    for (const struct check *check = watch->checks; check < watch->checks + watch->check_count;
         check++)
        if (check->window && !window_is_empty_at(check->window, check->guard->window_s, time_ms))
            return false;
    return watch->exempt_until_ms <= time_ms &&
           !(watch->counts_rows && (watch->rows || watch->uncounted));
}

/* Names a window in the state record, for the caller to free. The limit is left out, so that the
 * window outlasts a change to it. */
static char *window_key(const struct check *check)
{
    return string_printf("%s %" PRId64 " %s", rule_names[check->rule->kind], check->guard->window_s,
                         check->rule->column ? check->rule->column : "");
}

cJSON *watch_to_json(const struct watch *watch)
{
    cJSON *json = cJSON_CreateObject(), *windows = cJSON_AddObjectToObject(json, "windows");
    table_add_names(watch->table, json);
    if (watch->counts_rows && !watch->uncounted)
        json_put_u64(json, "rows", watch->rows);
    for (const struct check *check = watch->checks; check < watch->checks + watch->check_count;
         check++) {
        char *key = check->window ? window_key(check) : NULL;
        if (key && !json_get(windows, key))
            cJSON_AddItemToObject(windows, key, window_to_json(check->window));
        free(key);
    }
    if (watch->counts_rows || windows->child)
        return json;
    cJSON_Delete(json);
    return NULL;
}

void watch_from_json(struct watch *watch, const cJSON *json)
{
    watch->is_on_record = true;
    watch->rows = json_get_u64(json, "rows");
    watch->uncounted = !json_get(json, "rows");
    for (size_t i = 0; i < watch->check_count; i++) {
        struct check *check = &watch->checks[i];
        char *key = check->window ? window_key(check) : NULL;
        if (key)
            window_from_json(check->window, json_get(json_get(json, "windows"), key));
        free(key);
    }
}
