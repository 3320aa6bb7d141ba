#include "sinks/tables/added_columns.h"

#include "common/base/text.h"

cJSON *scope_to_json(const struct table *table)
{
    cJSON *scope = cJSON_CreateObject();
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].constant)
            json_put_string(scope, table->columns[i].name, table->columns[i].constant);
    return scope;
}

void scope_restore(struct table *table, const cJSON *scope)
{
    const cJSON *added;
    cJSON_ArrayForEach(added, scope) {
        struct column *column = table_find_column(table, added->string);
        if (!column) {
            column = APPEND(table->columns, table->column_count);
            *column = (struct column){.name = string_copy(added->string), .length = UINT8_MAX};
            collation_set(&column->collation, "utf8mb4", "utf8mb4_bin");
            column_set_type(column, "varchar");
        }
        string_replace(&column->constant, cJSON_GetStringValue(added));
        column->charset = &charset_utf8;
    }
}

bool scopes_overlap(const cJSON *a, const cJSON *b)
{
    const cJSON *added;
    cJSON_ArrayForEach(added, a) {
        const char *theirs = json_get_string(b, added->string);
        if (theirs && !text_equal(theirs, cJSON_GetStringValue(added)))
            return false;
    }
    return true;
}
