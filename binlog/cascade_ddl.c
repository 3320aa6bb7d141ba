#include "binlog/cascade_ddl.h"

#include "binlog/online_change.h"
#include "binlog/verdict.h"
#include "common/base/text.h"
#include "common/cascade/fields.h"
#include "common/ddl/references.h"

struct renamed_table {
    const struct table_name *name; /* the latest */
    char *first_name;
    struct stored_table *stored;
    bool has_cascaded_update;
};

static struct table_state *find(const struct ddl_context *ddl, const struct table_name *name)
{
    return name->name ? registry_find_any(&ddl->source->registry, name->db, name->name) : NULL;
}

static void follow_alter(const struct ddl_context *ddl, struct table_state *table_state)
{
    struct stored_table *stored = table_state->stored;
    if (ddl->altered.table && table_state->definition &&
        !consequences_exist(&ddl->altered.consequences) &&
        stored_fields_alter(ddl->source, stored, table_state->definition, ddl->altered.table,
                            source_follows_cascades(ddl->source, table_state)))
        table_state_save(table_state, ddl->batch);
    else
        table_state_store(table_state, NULL, ddl->batch);
}

/* The stored rows of a table that an online schema change replaces stay with its name, as its rows
 * in the sink do. effects.h keeps or drops them once it knows the outcome. */
static bool may_be_swapped(const struct ddl_context *ddl, const struct table_state *table_state)
{
    return !ddl->is_opaque && online_change_is_under_way(&ddl->source->registry, table_state);
}

void cascade_ddl_follow_swap(const struct ddl_context *ddl, struct table_state *original,
                             struct table *replacement, bool keeps_rows)
{
    if (original->stored &&
        !(keeps_rows && replacement &&
          stored_fields_alter(ddl->source, original->stored, original->definition, replacement,
                              source_follows_cascades(ddl->source, original))))
        table_state_store(original, NULL, ddl->batch);
}

static bool keeps_rows(const struct ddl_context *ddl, const struct effect *effect,
                       const struct table_state *table_state)
{
    switch (effect->kind) {
    case EFFECT_REBUILD:
    case EFFECT_CREATE_RELAY:
    case EFFECT_DROP_RELAY:
    case EFFECT_DROP_OTHER:
        return true;
    case EFFECT_SALVAGE:
        return !verdict_on(ddl, effect, table_state).staleness;
    case EFFECT_DROP:
        return may_be_swapped(ddl, table_state);
    default:
        return effect_is_void(&ddl->source->registry, effect);
    }
}

static void renamed_free(void *value)
{
    struct renamed_table *renamed = value;
    if (!renamed)
        return;
    stored_table_free(renamed->stored);
    free(renamed->first_name);
    free(renamed);
}

/* Takes the stored rows from the table, which an earlier effect may have renamed already. */
static void follow_rename(struct cascade_ddl *carried, const struct ddl_context *ddl,
                          const struct effect *effect)
{
    char *old_id = table_id(effect->other.db, effect->other.name),
         *id = table_id(effect->table.db, effect->table.name);
    struct renamed_table *renamed = map_remove(&carried->renamed, old_id);
    struct table_state *table_state = renamed ? NULL : find(ddl, &effect->other);
    if (table_state && may_be_swapped(ddl, table_state))
        table_state = NULL;
    if (!renamed) {
        renamed = memory_zeroed(1, sizeof *renamed);
        renamed->first_name = string_copy(effect->other.name);
    }
    if (table_state && table_state->stored && !table_state->stored->follows_copy) {
        renamed->stored = table_state->stored;
        table_state->stored = NULL;
        table_state_save(table_state, ddl->batch);
    } else if (table_state) {
        table_state_store(table_state, NULL, ddl->batch);
    }
    renamed->has_cascaded_update |= table_state && table_state->has_cascaded_update;
    renamed->name = &effect->table;
    renamed_free(map_put(&carried->renamed, id, renamed));
    free(old_id);
    free(id);
}

void cascade_ddl_begin(struct cascade_ddl *carried, const struct ddl_context *ddl)
{
    const struct statement *statement = &ddl->sql->statement;
    for (size_t i = 0; i < statement->effect_count; i++) {
        const struct effect *effect = &statement->effects[i];
        struct table_state *table_state = find(ddl, &effect->table);
        if (effect->kind == EFFECT_RENAME)
            follow_rename(carried, ddl, effect);
        else if (!table_state || !table_state->stored || keeps_rows(ddl, effect, table_state))
            continue;
        else if (effect->kind == EFFECT_ALTER && !ddl->is_opaque)
            follow_alter(ddl, table_state);
        else
            table_state_store(table_state, NULL, ddl->batch);
    }
}

/* Whether an ALTER may make a new copy of its table. If it also renames that, MariaDB leaves the
 * children's keys on the old name, and MySQL shows them on the new one but may not enforce them. */
static bool may_copy(const struct alteration *alteration)
{
    for (size_t i = 0; i < alteration->column_count; i++)
        if (alteration->columns[i].kind == EDIT_CHANGE ||
            alteration->columns[i].column.is_generated)
            return true;
    return alteration->asks_for_copy || alteration->constrains || alteration->ignores ||
           choice_is_made(&alteration->conversion);
}

/* Changes the foreign keys that reference the effect's table. An ALTER has changed the table's own
 * already. */
static void change_references(const struct ddl_context *ddl, const struct effect *effect,
                              const struct map *tables, const struct table_state *altered)
{
    const struct table_name *name = &effect->table, *old = &effect->other;
    MAP_EACH(entry, tables) {
        struct table_state *child = entry->value;
        if (!child->definition || child == altered)
            continue;
        struct table *changed =
            effect->kind == EFFECT_RENAME
                ? references_follow_rename(child->definition, old->db, old->name, name->db,
                                           name->name)
                : references_follow_alter(child->definition, name->db, name->name,
                                          &ddl->sql->statement.alteration);
        if (!changed)
            continue;
        if (effect->kind == EFFECT_RENAME && may_copy(&ddl->sql->statement.alteration)) {
            changed->foreign_keys.are_guessed = child->has_uncertain_keys = true;
            table_state_save(child, ddl->batch);
        }
        table_state_define(child, changed, ddl->batch);
    }
}

static struct table *copy_definition(const struct table_state *table_state)
{
    return table_copy(table_state->definition, table_state->db, table_state->name);
}

/* CREATE TABLE ... LIKE copies no foreign keys. */
static void drop_copied_keys(const struct ddl_context *ddl, const struct effect *effect)
{
    struct table_state *table_state = find(ddl, &effect->table);
    const struct table *table = table_state ? table_state->definition : NULL;
    if (!table || (!table->foreign_keys.count && !table->foreign_keys.are_guessed))
        return;
    struct table *settled = copy_definition(table_state);
    /* With IF NOT EXISTS, the table may have been there before, with keys of its own. */
    if (effect->conditional)
        settled->foreign_keys.are_guessed = true;
    else
        foreign_keys_free(&settled->foreign_keys);
    table_state_define(table_state, settled, ddl->batch);
}

static void finish_rename(const struct ddl_context *ddl, struct renamed_table *renamed)
{
    struct table_state *table_state = find(ddl, renamed->name);
    if (!table_state || !table_state->definition)
        return;
    if (table_state->definition->foreign_keys.count) {
        struct table *table = copy_definition(table_state);
        references_follow_own_rename(table, renamed->first_name);
        table_state_define(table_state, table, ddl->batch);
    }
    table_state->has_cascaded_update |= renamed->has_cascaded_update;
    if (renamed->stored && !table_state->stored && !ddl->is_opaque) {
        table_state_store(table_state, renamed->stored, ddl->batch);
        renamed->stored = NULL;
    }
}

void cascade_ddl_end(struct cascade_ddl *carried, const struct ddl_context *ddl)
{
    const struct statement *statement = &ddl->sql->statement;
    const struct table_registry *registry = &ddl->source->registry;
    const struct effect *last = &statement->effects[statement->effect_count - 1];
    for (const struct effect *effect = statement->effects; effect <= last; effect++) {
        struct table_state *altered =
            effect->kind != EFFECT_ALTER
                ? NULL
                : find(ddl, last->kind == EFFECT_RENAME ? &last->table : &effect->table);
        if (effect->kind == EFFECT_CREATE_LIKE)
            drop_copied_keys(ddl, effect);
        if (altered && altered->has_uncertain_keys && statement->alteration.foreign_key_count) {
            altered->has_uncertain_keys = false;
            table_state_save(altered, ddl->batch);
        }
        if (effect->kind != EFFECT_RENAME && effect->kind != EFFECT_ALTER)
            continue;
        change_references(ddl, effect, &registry->tables, altered);
        change_references(ddl, effect, &registry->uncaptured, altered);
    }
    MAP_EACH(entry, &carried->renamed)
        finish_rename(ddl, entry->value);
    map_free(&carried->renamed, renamed_free);
}

static bool is_named(const struct cascade_node *node, const struct effect *effect)
{
    return !*node->name || (text_equal(node->db, effect->table.db) &&
                            (!effect->table.name || text_equal(node->name, effect->table.name)));
}

static void note_if_deferred(void *context, struct cascade_node *node)
{
    *(bool *)context |= node->parent_count && node->table_state->is_deferred;
}

/* Such a table would get a new definition, while a scan is using the old one. */
static bool has_deferred_child(const struct table_registry *registry, const struct table_name *name)
{
    const struct map *maps[] = {&registry->tables, &registry->uncaptured};
    for (size_t which = 0; name->name && which < COUNT_OF(maps); which++) {
        MAP_EACH(entry, maps[which]) {
            const struct table_state *child = entry->value;
            const struct table *table = child->is_deferred ? child->definition : NULL;
            for (size_t i = 0; table && i < table->foreign_keys.count; i++)
                if (foreign_key_references(&table->foreign_keys.items[i], name->db, name->name))
                    return true;
        }
    }
    return false;
}

bool cascade_ddl_concerns_deferred(const struct source *source, const struct statement *statement)
{
    struct cascade_graph graph;
    bool concerns = false, may_link = statement->alteration.foreign_key_count > 0;
    for (size_t i = 0; i < statement->effect_count; i++) {
        const struct effect *effect = &statement->effects[i];
        may_link |= effect->kind == EFFECT_RENAME;
        if ((effect->kind == EFFECT_RENAME &&
             has_deferred_child(&source->registry, &effect->other)) ||
            (effect->kind == EFFECT_ALTER && has_deferred_child(&source->registry, &effect->table)))
            return true;
    }
    cascade_graph_build(&graph, source);
    MAP_EACH(entry, &graph.nodes) {
        bool is_touched = may_link;
        for (size_t i = 0; i < statement->effect_count; i++)
            is_touched |= is_named(entry->value, &statement->effects[i]);
        if (is_touched && !concerns)
            cascade_graph_walk(&graph, entry->value, WALK_DOWN, note_if_deferred, &concerns);
    }
    cascade_graph_free(&graph);
    return concerns;
}
