#include "sinks/database/provenance.h"

#include "common/base/long_step.h"
#include "common/base/text.h"
#include "common/config/source_kind.h"
#include "common/state/lookup.h"
#include "sinks/database/provenance_reset.h"
#include "sinks/database/provenance_survey.h"
#include "sinks/database/scope.h"

static void start_anew(struct provenance *provenance)
{
    strings_free(&provenance->sources);
    provenance->sources = (struct strings){0};
    cJSON_Delete(provenance->former_scope);
    provenance->former_scope = NULL;
    provenance->is_own = true;
    provenance->is_inherited = provenance->is_disputed = false;
}

static void add_left_behind(struct strings *former, const struct strings *names,
                            const struct target *target, const struct table *table)
{
    for (size_t i = 0; i < names->count; i++)
        if (!table_find_column(table, names->items[i]) &&
            target_find_column(target, names->items[i]))
            strings_include(former, names->items[i]);
}

/* A table that is only a name leaves the lists as they are. */
static void list_columns(struct target_database *target_db, const struct table *table,
                         struct provenance *provenance)
{
    const struct target *target = target_db_find(target_db, table->db, table->name);
    if (!table_has_own_columns(table))
        return;
    struct strings former = {0};
    add_left_behind(&former, &provenance->former_columns, target, table);
    add_left_behind(&former, &provenance->columns, target, table);
    strings_free(&provenance->former_columns);
    provenance->former_columns = former;
    strings_free(&provenance->columns);
    provenance->columns = (struct strings){0};
    for (size_t i = 0; i < table->column_count; i++)
        if (!target->is.exists || target_find_column(target, table->columns[i].name))
            strings_printf(&provenance->columns, "%s", table->columns[i].name);
}

static bool render(const struct target_database *target_db, const struct target *target,
                   const struct provenance *provenance, struct buffer *out, struct error *err)
{
    buffer_add_char(out, '(');
    bool ok = scope_render(target_db, target, provenance->scope, out, err);
    buffer_add_text(out, provenance->former_scope ? " OR " : "");
    ok = ok && (!provenance->former_scope ||
                scope_render(target_db, target, provenance->former_scope, out, err));
    buffer_add_char(out, ')');
    return ok;
}

/* Finds whether the scope has rows, other than those in the former scope if it `excuses` that. */
static bool find_rows(struct target_database *target_db, const struct table *table,
                      const struct provenance *provenance, bool excuses, bool *has_rows,
                      struct error *err)
{
    const struct target *target = target_db_target(target_db, table, err);
    *has_rows = false;
    if (!target || !target->is.exists || (target->is_new && !target_db->job->sink.pre_sql.count))
        return target != NULL;
    struct buffer sql = {0};
    bool ok = render(target_db, target, provenance, &sql, err);
    if (excuses) {
        buffer_add_text(&sql, " AND ");
        ok = ok && scope_render(target_db, target, provenance->former_scope, &sql, err);
        buffer_add_text(&sql, " IS NOT TRUE");
    }
    struct target_connection *conn = ok ? target_db_long_running(target_db, err) : NULL;
    ok = conn && (target_finds(conn, has_rows, err, "SELECT 1 FROM %s WHERE %s LIMIT 1", target->id,
                               buffer_text(&sql)) ||
                  conn->driver->advise(conn, target->db, target->name, err));
    buffer_free(&sql);
    return ok;
}

/* A table whose route now adds other values takes its earlier scope along, if it was alone there.
 */
static bool inherit_scope(struct target_database *target_db, const struct planned_table *planned,
                          struct provenance *provenance, struct strings *removed, struct error *err)
{
    size_t prefix = strlen(PROVENANCE_PREFIX) + strlen(provenance->table);
    MAP_EACH(entry, &target_db->notes) {
        if (strncmp(entry->key, provenance->key, prefix) != 0)
            continue;
        struct provenance *earlier = provenance_note_parse(entry->key, entry->value);
        bool is_its = earlier->is_own && !earlier->former_scope && earlier->sources.count == 1 &&
                      text_equal(earlier->table, provenance->table) &&
                      strings_have(&earlier->sources, planned->source->id);
        if (is_its) {
            provenance->former_scope = cJSON_Duplicate(earlier->scope, true);
            strings_include(removed, earlier->key);
            free(map_remove(&target_db->notes, earlier->key));
        }
        provenance_note_free(earlier);
        if (!is_its)
            continue;
        bool has_others;
        bool ok = find_rows(target_db, planned->routed, provenance, true, &has_others, err);
        provenance->is_own = !has_others;
        return ok;
    }
    return true;
}

static bool has_lost_source(const struct provenance *provenance, const struct strings *sources)
{
    for (size_t i = 0; i < provenance->sources.count; i++)
        if (!strings_have(sources, provenance->sources.items[i]))
            return true;
    return false;
}

/* The planned tables that write one scope. */
struct writers_of_scope {
    const struct planned_table *first;
    const struct table **tables; /* at the source */
    size_t table_count;
    struct strings sources;
    struct strings lasting; /* those of them that the source still has */
    bool has_frozen;
};

static void writers_of_scope_free(void *writers)
{
    strings_free(&((struct writers_of_scope *)writers)->lasting);
    strings_free(&((struct writers_of_scope *)writers)->sources);
    free(((struct writers_of_scope *)writers)->tables);
    free(writers);
}

static void group_by_scope(const struct table_plan *table_plan, struct map *groups)
{
    for (size_t i = 0; i < table_plan->count; i++) {
        char *key = scope_note_key(PROVENANCE_KIND, table_plan->items[i].routed);
        struct writers_of_scope *group = map_get(groups, key);
        if (!group) {
            map_put(groups, key, group = memory_zeroed(1, sizeof *group));
            group->first = &table_plan->items[i];
        }
        *APPEND(group->tables, group->table_count) = table_plan->items[i].source;
        group->has_frozen |= table_plan->items[i].is_frozen;
        if (!table_plan->items[i].is_gone || !table_plan->items[i].keeps_history)
            strings_include(&group->sources, table_plan->items[i].source->id);
        if (!table_plan->items[i].is_gone)
            strings_include(&group->lasting, table_plan->items[i].source->id);
        free(key);
    }
}

static bool has_notes(const struct target_database *target_db)
{
    MAP_EACH(entry, &target_db->notes)
        if (text_after(entry->key, PROVENANCE_PREFIX))
            return true;
    return false;
}

static bool review(struct target_database *target_db, const struct writers_of_scope *group,
                   bool is_first_review, struct provenance *provenance, struct strings *removed,
                   struct error *err)
{
    bool has_rows = true;
    bool is_unnoted = !group->first->is_new && !map_get(&target_db->notes, provenance->key);
    if (is_unnoted && !inherit_scope(target_db, group->first, provenance, removed, err))
        return false;
    provenance->is_inherited |= is_unnoted && is_first_review;
    provenance->is_own &= !has_lost_source(provenance, &group->sources);
    for (size_t i = 0; i < group->table_count; i++)
        provenance_heed_guards(target_db, group->tables[i], provenance);
    provenance_take_up(target_db, provenance);
    if (!provenance->is_own &&
        !find_rows(target_db, group->first->routed, provenance, false, &has_rows, err))
        return false;
    if (!has_rows)
        start_anew(provenance);
    const struct table *routed = group->first->routed;
    const struct target *target = target_db_find(target_db, routed->db, routed->name);
    provenance->had_table |= target->is.exists;
    provenance->predates_notes |= is_unnoted && is_first_review && target->is.is_plain;
    if (!group->has_frozen)
        list_columns(target_db, routed, provenance);
    if (provenance->is_own) { /* so this load deletes the rows of the sources that are gone */
        strings_free(&provenance->sources);
        provenance->sources = (struct strings){0};
    }
    for (size_t i = 0; i < group->lasting.count; i++)
        strings_include(&provenance->sources, group->lasting.items[i]);
    return true;
}

/* Atomic publishing writes other tables than those that the notes would be about. */
static bool keeps_notes(const struct target_database *target_db)
{
    return job_source_kind(target_db->job)->mirrors_tables && !target_db->is_staging;
}

bool provenance_settle(struct target_database *target_db, const struct table_plan *table_plan,
                       struct error *err)
{
    if (!keeps_notes(target_db))
        return true;
    struct map groups = {0}, provenances = {0};
    struct strings removed = {0};
    struct provenance_survey survey = {0};
    bool ok = true, is_first_review = !has_notes(target_db);
    group_by_scope(table_plan, &groups);
    struct long_step step = long_step_begin("finding whose rows the target has", groups.count);
    MAP_EACH(entry, &groups) {
        long_step_next(&step);
        const struct writers_of_scope *group = entry->value;
        struct provenance *provenance = provenance_note_recall(target_db, group->first->routed);
        map_put(&provenances, entry->key, provenance);
        ok = ok && review(target_db, group, is_first_review, provenance, &removed, err);
    }
    ok = ok && provenance_announce(target_db, &provenances, &removed, &survey, err);
    for (size_t i = 0; ok && i < table_plan->count; i++) {
        struct planned_table *planned = &table_plan->items[i];
        char *key = scope_note_key(PROVENANCE_KIND, planned->routed);
        const struct provenance *provenance = map_get(&provenances, key);
        planned->has_foreign_rows |= !provenance_may_delete(&survey, provenance);
        planned->has_disputed_rows = provenance->is_disputed;
        free(key);
    }
    provenance_survey_free(&survey);
    strings_free(&removed);
    map_free(&provenances, provenance_note_free);
    map_free(&groups, writers_of_scope_free);
    return ok;
}

/* Takes the provenance over. */
static bool announce_one(struct target_database *target_db, struct provenance *provenance,
                         bool *is_own, struct error *err)
{
    struct map provenances = {0};
    struct provenance_survey survey = {0};
    map_put(&provenances, provenance->key, provenance);
    bool ok = provenance_announce(target_db, &provenances, &(struct strings){0}, &survey, err);
    *is_own = ok && provenance_may_delete(&survey, provenance);
    provenance_survey_free(&survey);
    map_free(&provenances, provenance_note_free);
    return ok;
}

bool provenance_adopt(struct target_database *target_db, const struct table *table,
                      struct error *err)
{
    if (!keeps_notes(target_db))
        return true;
    struct provenance *provenance = provenance_note_recall(target_db, table);
    bool has_rows = true,
         is_noted = map_get(&target_db->notes, provenance->key) && !provenance->was_reset;
    if (is_noted || !find_rows(target_db, table, provenance, false, &has_rows, err)) {
        provenance_note_free(provenance);
        return is_noted;
    }
    provenance->is_own = !has_rows && !table->is_merged;
    provenance->was_reset = false;
    provenance_take_up(target_db, provenance);
    list_columns(target_db, table, provenance);
    provenance->had_table = true; /* by the time that its rows commit */
    return announce_one(target_db, provenance, &(bool){0}, err);
}

bool provenance_check(struct target_database *target_db, const struct table *table, bool *is_own,
                      struct error *err)
{
    *is_own = false;
    return !keeps_notes(target_db) ||
           (provenance_adopt(target_db, table, err) &&
            announce_one(target_db, provenance_note_recall(target_db, table), is_own, err));
}

bool provenance_is_alone(struct target_database *target_db, const struct table *table, bool *answer,
                         struct error *err)
{
    bool has_jobs = false;
    bool ok = provenance_check(target_db, table, answer, err) &&
              provenance_find_jobs(target_db, table, NULL, &has_jobs, err);
    *answer &= !has_jobs;
    return ok;
}

bool provenance_is_inherited(const struct target_database *target_db, const struct table *table)
{
    struct provenance *provenance = provenance_note_recall(target_db, table);
    bool answer = provenance->is_inherited;
    provenance_note_free(provenance);
    return answer;
}

bool provenance_predates_notes(const struct target_database *target_db, const struct table *table)
{
    struct provenance *provenance = provenance_note_recall(target_db, table);
    bool answer = provenance->predates_notes;
    provenance_note_free(provenance);
    return answer;
}

bool provenance_had_table(const struct target_database *target_db, const struct table *table)
{
    struct provenance *provenance = provenance_note_recall(target_db, table);
    bool answer = provenance->had_table;
    provenance_note_free(provenance);
    return answer;
}

struct strings provenance_columns(const struct target_database *target_db,
                                  const struct table *table)
{
    struct provenance *provenance = provenance_note_recall(target_db, table);
    struct strings columns = provenance->columns;
    provenance->columns = (struct strings){0};
    provenance_note_free(provenance);
    return columns;
}

struct strings provenance_former_columns(const struct target_database *target_db,
                                         const struct table *table)
{
    struct provenance *provenance = provenance_note_recall(target_db, table);
    struct strings columns = provenance->former_columns;
    provenance->former_columns = (struct strings){0};
    provenance_note_free(provenance);
    return columns;
}

void provenance_note_columns(struct target_database *target_db,
                             struct target_transaction *transaction, const struct table *table)
{
    struct provenance *provenance = provenance_note_recall(target_db, table);
    list_columns(target_db, table, provenance);
    if (map_get(&target_db->notes, provenance->key))
        provenance_note_save_with(target_db, transaction, provenance);
    provenance_note_free(provenance);
}

void provenance_note_replaced(struct target_database *target_db,
                              struct target_transaction *transaction, const struct table *table)
{
    struct provenance *provenance = provenance_note_recall(target_db, table);
    start_anew(provenance);
    if (keeps_notes(target_db))
        provenance_note_save_with(target_db, transaction, provenance);
    provenance_note_free(provenance);
}

void provenance_move(struct target_database *target_db, struct target_transaction *transaction,
                     const struct table *old, const struct table *table, bool joins)
{
    struct provenance *from = provenance_note_recall(target_db, old),
                      *to = provenance_note_recall(target_db, table);
    to->is_own = from->is_own && (to->is_own || !joins);
    to->predates_notes = joins ? to->predates_notes : from->predates_notes;
    to->had_table = true;
    to->was_reset = false;
    provenance_take_up(target_db, to);
    if (keeps_notes(target_db))
        provenance_note_save_with(target_db, transaction, to);
    target_transaction_note(transaction, target_db, from->key, NULL);
    provenance_note_free(from);
    provenance_note_free(to);
}

bool provenance_render(const struct target_database *target_db, const struct target *target,
                       const struct table *table, struct buffer *out, struct error *err)
{
    struct provenance *provenance = provenance_note_recall(target_db, table);
    bool ok = render(target_db, target, provenance, out, err);
    provenance_note_free(provenance);
    return ok;
}
