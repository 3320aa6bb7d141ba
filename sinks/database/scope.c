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
