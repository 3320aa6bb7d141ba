/* debezium_columns.c: which columns the settings of the format debezium exclude or mask. */
#include "common/base/regex.h"
#include "common/config/debezium.h"

bool debezium_lists_column(const struct strings *regexes, const struct table *table,
                           const struct column *column)
{
    struct buffer name = {0};
    bool is_listed = false;
    buffer_printf(&name, "%s.%s.%s", table->db, table->name, column->name);
    for (size_t i = 0; !is_listed && i < regexes->count; i++)
        is_listed = regex_names(regexes->items[i], buffer_text(&name));
    buffer_free(&name);
    return is_listed;
}

bool debezium_has_column_rules(const struct debezium_settings *settings)
{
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

bool debezium_conceals(const struct debezium_settings *settings, const struct table *table,
                       const struct column *column)
{
    struct column_rule rule = debezium_column_rule(settings, table, column);
    return rule.is_excluded || rule.mask;
}
