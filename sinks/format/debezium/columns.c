#include "sinks/format/debezium/columns.h"

#include "common/base/crypto.h"
#include "common/base/regex.h"

bool debezium_lists_column(const struct strings *regexes, const struct table *table,
                           const struct column *column)
{
    bool is_listed = false;
    char *name = string_printf("%s.%s.%s", table->db, table->name, column->name);
    for (size_t i = 0; !is_listed && i < regexes->count; i++)
        is_listed = regex_names(regexes->items[i], name);
    free(name);
    return is_listed;
}

bool debezium_conceals_columns(const struct job *job)
{
    const struct debezium_settings *settings = &job->sink.debezium;
    return settings->columns.count || settings->exclude_columns.count ||
           settings->column_masks.count;
}

struct column_rule debezium_column_rule(const struct debezium_settings *settings,
                                        const struct table *table, const struct column *column)
{
    struct column_rule rule = {
        .is_excluded = (settings->columns.count &&
                        !debezium_lists_column(&settings->columns, table, column)) ||
                       debezium_lists_column(&settings->exclude_columns, table, column)};
    bool is_text = column->form == FORM_TEXT || column->label_count;
    for (size_t i = 0; is_text && !rule.mask && i < settings->column_masks.count; i++)
        if (debezium_lists_column(&settings->column_masks.items[i].columns, table, column))
            rule.mask = &settings->column_masks.items[i];
    return rule;
}

enum column_visibility debezium_visibility(const struct job *job, const struct table *table,
                                           const struct column *column)
{
    struct column_rule rule = debezium_column_rule(&job->sink.debezium, table, column);
    return rule.is_excluded ? COLUMN_LEFT_OUT : rule.mask ? COLUMN_MASKED : COLUMN_SHOWN;
}

/* A salt is a secret, so the state has only something that shows whether it has changed. */
static void save_mask(const struct column_mask *mask, cJSON *json)
{
    struct buffer salt = {0};
    buffer_add_text(&salt, mask->salt ? mask->salt : "");
    char *proof = salt.length ? text_seal(&salt, "") : string_copy("");
    char *effect = string_printf("%d %d %s %s", (int)mask->stars, (int)mask->most_chars,
                                 mask->digest ? mask->digest : "", proof);
    json_put_strings(json, "columns", &mask->columns);
    json_put_string(json, "effect", effect);
    free(effect);
    free(proof);
    buffer_free(&salt);
}

void debezium_save_column_rules(const struct job *job, cJSON *rules)
{
    const struct debezium_settings *settings = &job->sink.debezium;
    if (!debezium_conceals_columns(job))
        return;
    json_put_strings(rules, "columns", &settings->columns);
    json_put_strings(rules, "excludeColumns", &settings->exclude_columns);
    cJSON *masks = cJSON_AddArrayToObject(rules, "masks");
    for (size_t i = 0; i < settings->column_masks.count; i++)
        save_mask(&settings->column_masks.items[i], json_append_object(masks));
}

static bool saved_list_has(const cJSON *rule, const char *key, const struct table *table,
                           const char *column)
{
    struct strings regexes = {0};
    json_get_strings(rule, key, &regexes);
    bool has = debezium_lists_column(&regexes, table, &(struct column){.name = (char *)column});
    strings_free(&regexes);
    return has;
}

const char *debezium_saved_column_rule(const cJSON *rules, const struct table *table,
                                       const char *column)
{
    if ((cJSON_GetArraySize(json_get(rules, "columns")) &&
         !saved_list_has(rules, "columns", table, column)) ||
        saved_list_has(rules, "excludeColumns", table, column))
        return "excluded";
    const cJSON *mask;
    cJSON_ArrayForEach(mask, json_get(rules, "masks"))
        if (saved_list_has(mask, "columns", table, column))
            return json_get_string(mask, "effect");
    return NULL;
}
