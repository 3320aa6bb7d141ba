#include "sinks/database/scope.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "sinks/database/binding.h"

char *scope_note_key(const char *kind, const struct table *table)
{
    uint64_t sum = 0; /* which the order of the columns does not change */
    for (size_t i = 0; i < table->column_count; i++) {
        const char *name = table->columns[i].name, *value = table->columns[i].constant;
        if (value)
            sum += hash_bytes(hash_bytes(HASH_START, name, strlen(name) + 1), value,
                              strlen(value) + 1);
    }
    struct buffer key = {0};
    buffer_printf(&key, NOTE "%s:%s:%" PRIx64, kind, table->id, sum);
    return buffer_take(&key);
}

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

bool scope_render(const struct target_database *target_db, const struct target *target,
                  const cJSON *scope, struct buffer *out, struct error *err)
{
    struct table *table = table_new(target->db, target->name);
    struct renderer renderer = renderer_of(target_db->job);
    struct buffer clause = {0};
    scope_restore(table, scope);
    bool is_possible = true;
    for (size_t i = 0; i < table->column_count; i++)
        is_possible &= target_find_column(target, table->columns[i].name) != NULL;
    bool ok = !is_possible || render_scope(&renderer, target, table, &clause, err);
    buffer_printf(out, "(%s)",
                  !is_possible    ? "FALSE"
                  : clause.length ? buffer_text(&clause) + strlen(" WHERE ")
                                  : "TRUE");
    buffer_free(&clause);
    renderer_free(&renderer);
    table_release(table);
    return ok;
}
