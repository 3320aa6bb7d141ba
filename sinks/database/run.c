#include "sinks/database/run.h"

size_t run_add_removal(const struct run *run, struct buffer *sql)
{
    const struct binding *binding = run->entries[0]->binding;
    size_t where = sql->length + strlen("DELETE FROM  WHERE ") + strlen(binding->target->id);
    buffer_add_text(sql, binding->removal);
    for (size_t i = 0; i < run->count; i++) {
        buffer_add_text(sql, !i ? "(" : binding->lists_keys ? "," : " OR ");
        buffer_add_text(sql, run->entries[i]->selector);
    }
    buffer_add_char(sql, ')');
    return where;
}

/* Most rows that are to be overwritten are new, so there a second look is rarely worth it. */
bool run_expects_rows(const struct run *run)
{
    return run->entries[0]->verb == VERB_DELETE || run->table_batch->triggers_hash;
}

struct insertion run_insertion(const struct run *run, bool overwrites, struct cell *cells)
{
    const struct binding *binding = run->entries[0]->binding;
    for (size_t i = 0; i < run->count; i++)
        cells[i] = run->entries[i]->text;
    return (struct insertion){.into = binding->into,
                              .upsert = overwrites || binding->verb ? binding->upsert : NULL,
                              .rows = cells,
                              .count = run->count,
                              .is_lenient = run->entries[0]->is_lenient,
                              .verb = binding->verb};
}

void run_add_search(const struct run *run, const char *condition, struct buffer *sql)
{
    buffer_printf(sql, "SELECT 1 FROM %s WHERE %s LIMIT 1", run->table_batch->target->id,
                  condition);
}
