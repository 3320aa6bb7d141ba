/* columns.h: which columns the settings of the format debezium exclude or mask. */
#pragma once

#include "common/config/job.h"

/* What `columns`, `excludeColumns` and `masks` do to one column of a record's value. */
struct column_rule {
    bool is_excluded;
    const struct column_mask *mask; /* or NULL. Only text takes one */
};

/* The table and the column have the names that the sink sees. */
struct column_rule debezium_column_rule(const struct debezium_settings *settings,
                                        const struct table *table, const struct column *column);
/* Whether one of the regular expressions matches db.table.column. */
bool debezium_lists_column(const struct strings *regexes, const struct table *table,
                           const struct column *column);

/* The rest are for the format's descriptor. */
bool debezium_conceals_columns(const struct job *job);
enum column_visibility debezium_visibility(const struct job *job, const struct table *table,
                                           const struct column *column);
void debezium_save_column_rules(const struct job *job, cJSON *rules);
const char *debezium_saved_column_rule(const cJSON *rules, const struct table *table,
                                       const char *column);
