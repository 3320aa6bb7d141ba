#include "sinks/database/own_rows.h"

#include "common/base/long_step.h"
#include "common/base/text.h"
#include "common/config/source_kind.h"
#include "sinks/database/provenance_note.h"
#include "sinks/database/scope.h"

struct condition {
    struct target *target;
    struct buffer sql;
    struct map scopes; /* by the keys of their notes */
    bool has_foreign_rows;
};

static bool add_scope(const struct target_database *target_db, struct condition *condition,
                      const struct table *table, struct error *err)
{
    struct provenance *provenance = provenance_note_recall(target_db, table);
    bool ok = true;
    condition->has_foreign_rows |= !provenance->is_own && !provenance->is_inherited;
    if (!condition->has_foreign_rows && !map_put(&condition->scopes, provenance->key, condition)) {
        buffer_add_text(&condition->sql, condition->sql.length ? " OR " : "");
        ok = scope_render(target_db, condition->target, provenance->scope, &condition->sql, err);
    }
    provenance_note_free(provenance);
    return ok;
}

static void finish(struct condition *condition)
{
    free(atomic_exchange(
        &condition->target->own_rows,
        string_copy(condition->has_foreign_rows ? "" : buffer_text(&condition->sql))));
    buffer_free(&condition->sql);
    map_free(&condition->scopes, NULL);
}

bool own_rows_plan(struct target_database *target_db, const struct table_plan *table_plan,
                   struct error *err)
{
    struct map conditions = {0};
    bool ok = true;
    if (!job_source_kind(target_db->job)->mirrors_tables)
        return true;
    struct long_step step = long_step_begin("reading the target's definitions", table_plan->count);
    for (size_t i = 0; ok && i < table_plan->count; i++) {
        long_step_next(&step);
        const struct table *table = table_plan->items[i].routed;
        struct target *target = target_db_find(target_db, table->db, table->name);
        ok = !table_plan->items[i].is_delivered || target_db_target(target_db, table, err);
        if (!ok || !target->is_described || !target->is.exists)
            continue;
        struct condition *condition = map_get(&conditions, table->id);
        if (!condition)
            map_put(&conditions, table->id, condition = memory_zeroed(1, sizeof *condition));
        condition->target = target;
        ok = add_scope(target_db, condition, table, err);
    }
    MAP_EACH(entry, &conditions)
        finish(entry->value);
    map_free(&conditions, free);
    return ok;
}

bool own_rows_adopt(struct target_database *target_db, const struct table *table, struct error *err)
{
    struct condition condition = {.target = target_db_find(target_db, table->db, table->name)};
    if (condition.target->own_rows || !condition.target->is.exists)
        return true;
    bool ok = add_scope(target_db, &condition, table, err);
    finish(&condition);
    return ok;
}
