#include "sinks/format/debezium/columns.h"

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
