#include "common/ddl/references.h"

#include <inttypes.h>

#include "common/base/number.h"
#include "common/base/text.h"

#define GENERATED_INFIX "_ibfk_"

/* From this version on, MariaDB names a key by its number alone. */
enum { MARIADB_NUMBERS_KEYS = 120100 };

static const struct foreign_key *find(const struct foreign_keys *keys, const char *name)
{
    for (size_t i = 0; i < keys->count; i++)
        if (same_name(keys->items[i].name, name))
            return &keys->items[i];
    return NULL;
}

static bool is_dropped(const struct alteration *alteration, const struct foreign_key *key)
{
    for (size_t i = 0; i < alteration->foreign_key_count; i++) {
        const struct foreign_key_edit *edit = &alteration->foreign_keys[i];
        if (edit->kind == EDIT_DROP && same_name(edit->key.name, key->name))
            return true;
    }
    return false;
}

/* Adds the key with its columns under their new names, unless one of them is gone. */
static void carry_over(struct table *table, const struct foreign_key *key, const struct table *old,
                       const char *const *new_names)
{
    struct foreign_key kept = foreign_key_copy(key);
    for (size_t i = 0; i < kept.columns.count; i++) {
        const struct column *was = table_find_column(old, kept.columns.items[i]);
        if (was && new_names[was - old->columns])
            string_replace(&kept.columns.items[i], new_names[was - old->columns]);
        if (!table_find_column(table, kept.columns.items[i]))
            return foreign_key_free(&kept);
    }
    *APPEND(table->foreign_keys.items, table->foreign_keys.count) = kept;
}

static uint64_t highest_number(const struct foreign_keys *keys, const char *prefix)
{
    uint64_t highest = 0, number;
    for (size_t i = 0; i < keys->count; i++) {
        const char *digits = text_after(keys->items[i].name, prefix);
        if (digits && *digits != '0' && parse_unsigned(digits, &number) && number > highest)
            highest = number;
    }
    return highest;
}

static void add(struct table *table, const struct foreign_key_edit *edit, const char *prefix,
                uint64_t *number)
{
    struct foreign_keys *keys = &table->foreign_keys;
    if (!edit->key.parent_name || !edit->key.columns.count ||
        (edit->conditional && find(keys, edit->key.name)))
        return;
    struct foreign_key key = foreign_key_copy(&edit->key);
    if (!key.parent_db)
        key.parent_db = string_copy(table->db);
    if (!key.name) {
        struct buffer name = {0};
        buffer_printf(&name, "%s%" PRIu64, prefix, ++*number);
        key.name = buffer_take(&name);
    }
    *APPEND(keys->items, keys->count) = key;
}

/* The name that an ALTER gives a column, or NULL if it keeps its own. */
static const char *new_name_of(const struct alteration *alteration, const char *column)
{
    for (size_t i = 0; i < alteration->column_count; i++) {
        const struct column_edit *edit = &alteration->columns[i];
        if ((edit->kind == EDIT_CHANGE || edit->kind == EDIT_RENAME) &&
            same_name(edit->target, column) && !text_equal(edit->column.name, column))
            return edit->column.name;
    }
    return NULL;
}

static bool rename_parent_columns(struct foreign_keys *keys, const char *db, const char *name,
                                  const struct alteration *alteration)
{
    bool has_renamed = false;
    for (size_t i = 0; i < keys->count; i++) {
        struct strings *columns = &keys->items[i].parent_columns;
        for (size_t k = 0; foreign_key_references(&keys->items[i], db, name) && k < columns->count;
             k++) {
            const char *new_name = new_name_of(alteration, columns->items[k]);
            if (new_name)
                string_replace(&columns->items[k], new_name);
            has_renamed |= new_name != NULL;
        }
    }
    return has_renamed;
}

void references_alter(struct table *table, const struct alteration *alteration,
                      const struct table *old, const char *const *new_names)
{
    const struct foreign_keys *before = &old->foreign_keys;
    if (table->engine && !text_equal(table->engine, "innodb")) /* the others ignore foreign keys */
        return;
    table->foreign_keys.are_guessed = before->are_guessed;
    for (size_t i = 0; i < before->count; i++)
        if (!is_dropped(alteration, &before->items[i]))
            carry_over(table, &before->items[i], old, new_names);
    rename_parent_columns(&table->foreign_keys, table->db, table->name, alteration);

    const struct dialect *dialect = &alteration->dialect;
    struct buffer prefix = {0};
    if (!dialect->mariadb || dialect->version < MARIADB_NUMBERS_KEYS)
        buffer_printf(&prefix, "%s" GENERATED_INFIX, table->name);
    uint64_t number = highest_number(before, buffer_text(&prefix));
    for (size_t i = 0; i < alteration->foreign_key_count; i++) {
        const struct foreign_key_edit *edit = &alteration->foreign_keys[i];
        if (edit->kind == EDIT_ADD)
            add(table, edit, buffer_text(&prefix), &number);
        else if (!edit->conditional && !find(before, edit->key.name))
            table->foreign_keys.are_guessed = true;
    }
    buffer_free(&prefix);
}

void references_follow_own_rename(struct table *table, const char *old_name)
{
    for (size_t i = 0; i < table->foreign_keys.count; i++) {
        struct foreign_key *key = &table->foreign_keys.items[i];
        const char *rest = text_after(key->name, old_name);
        if (!rest || !text_after(rest, GENERATED_INFIX))
            continue;
        struct buffer name = {0};
        buffer_printf(&name, "%s%s", table->name, rest);
        free(key->name);
        key->name = buffer_take(&name);
    }
}

/* A copy of the child to change; or NULL if it does not reference that table. */
static struct table *copy_if_child(const struct table *child, const char *db, const char *name)
{
    for (size_t i = 0; i < child->foreign_keys.count; i++)
        if (foreign_key_references(&child->foreign_keys.items[i], db, name))
            return table_copy(child, child->db, child->name);
    return NULL;
}

struct table *references_follow_rename(const struct table *child, const char *old_db,
                                       const char *old_name, const char *db, const char *name)
{
    struct table *changed = copy_if_child(child, old_db, old_name);
    for (size_t i = 0; changed && i < changed->foreign_keys.count; i++) {
        struct foreign_key *key = &changed->foreign_keys.items[i];
        if (!foreign_key_references(key, old_db, old_name))
            continue;
        string_replace(&key->parent_db, db);
        string_replace(&key->parent_name, name);
    }
    return changed;
}

struct table *references_follow_alter(const struct table *child, const char *db, const char *name,
                                      const struct alteration *alteration)
{
    struct table *changed = copy_if_child(child, db, name);
    if (changed && rename_parent_columns(&changed->foreign_keys, db, name, alteration))
        return changed;
    table_release(changed);
    return NULL;
}
