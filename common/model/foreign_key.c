#include "common/model/foreign_key.h"

#include "common/base/text.h"
#include "common/model/column.h"

/* In the order of enum referential_action. */
static const char *const actions[] = {"restrict", "cascade", "set null", NULL};

bool foreign_key_references(const struct foreign_key *key, const char *db, const char *name)
{
    return text_equal(key->parent_name, name) && text_equal(key->parent_db, db);
}

static struct strings copy_names(const struct strings *names)
{
    struct strings copy = {0};
    for (size_t i = 0; i < names->count; i++)
        strings_add(&copy, names->items[i], strlen(names->items[i]));
    return copy;
}

struct foreign_key foreign_key_copy(const struct foreign_key *key)
{
    return (struct foreign_key){.name = string_copy(key->name),
                                .columns = copy_names(&key->columns),
                                .parent_db = string_copy(key->parent_db),
                                .parent_name = string_copy(key->parent_name),
                                .parent_columns = copy_names(&key->parent_columns),
                                .on_delete = key->on_delete,
                                .on_update = key->on_update};
}

void foreign_key_free(struct foreign_key *key)
{
    free(key->name);
    free(key->parent_db);
    free(key->parent_name);
    strings_free(&key->columns);
    strings_free(&key->parent_columns);
}

bool foreign_keys_act(const struct foreign_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        if (foreign_key_acts(&keys->items[i]))
            return true;
    return false;
}

static bool have_same_names(const struct strings *a, const struct strings *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (!same_name(a->items[i], b->items[i]))
            return false;
    return a->count == b->count;
}

static bool has_all_actions_of(const struct foreign_keys *keys, const struct foreign_keys *others)
{
    for (size_t i = 0; i < others->count; i++) {
        const struct foreign_key *other = &others->items[i];
        bool is_found = !foreign_key_acts(other);
        for (size_t k = 0; !is_found && k < keys->count; k++) {
            const struct foreign_key *key = &keys->items[k];
            is_found = key->on_delete == other->on_delete && key->on_update == other->on_update &&
                       foreign_key_references(key, other->parent_db, other->parent_name) &&
                       have_same_names(&key->columns, &other->columns);
        }
        if (!is_found)
            return false;
    }
    return true;
}

bool foreign_keys_act_alike(const struct foreign_keys *a, const struct foreign_keys *b)
{
    return has_all_actions_of(a, b) && has_all_actions_of(b, a);
}

void foreign_keys_copy(struct foreign_keys *keys, const struct foreign_keys *from)
{
    foreign_keys_free(keys);
    for (size_t i = 0; i < from->count; i++)
        *APPEND(keys->items, keys->count) = foreign_key_copy(&from->items[i]);
    keys->are_guessed = from->are_guessed;
}

void foreign_keys_free(struct foreign_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        foreign_key_free(&keys->items[i]);
    free(keys->items);
    *keys = (struct foreign_keys){0};
}

void foreign_keys_to_json(const struct foreign_keys *keys, cJSON *json)
{
    cJSON *items = cJSON_AddArrayToObject(json, "foreignKeys");
    for (size_t i = 0; i < keys->count; i++) {
        const struct foreign_key *key = &keys->items[i];
        cJSON *item = json_append_object(items);
        json_put_string(item, "name", key->name);
        json_put_strings(item, "columns", &key->columns);
        json_put_string(item, "parentDb", key->parent_db);
        json_put_string(item, "parent", key->parent_name);
        json_put_strings(item, "parentColumns", &key->parent_columns);
        json_put_string(item, "onDelete", actions[key->on_delete]);
        json_put_string(item, "onUpdate", actions[key->on_update]);
    }
    if (keys->are_guessed)
        cJSON_AddTrueToObject(json, "foreignKeysAreGuessed");
}

static bool key_from_json(struct foreign_key *key, const cJSON *json)
{
    int on_delete = text_index(actions, json_get_string(json, "onDelete")),
        on_update = text_index(actions, json_get_string(json, "onUpdate"));
    key->name = string_copy(json_get_string(json, "name"));
    key->parent_db = string_copy(json_get_string(json, "parentDb"));
    key->parent_name = string_copy(json_get_string(json, "parent"));
    json_get_strings(json, "columns", &key->columns);
    json_get_strings(json, "parentColumns", &key->parent_columns);
    if (on_delete < 0 || on_update < 0)
        return false;
    key->on_delete = (enum referential_action)on_delete;
    key->on_update = (enum referential_action)on_update;
    return key->name && key->parent_db && key->parent_name && key->columns.count;
}

bool foreign_keys_from_json(struct foreign_keys *keys, const cJSON *json)
{
    const cJSON *items = json_get(json, "foreignKeys"), *item;
    bool is_whole = true;
    cJSON_ArrayForEach(item, items)
        is_whole &= key_from_json(APPEND(keys->items, keys->count), item);
    /* Version 0.1.0 stored no foreign keys. */
    keys->are_guessed = !items || json_get_bool(json, "foreignKeysAreGuessed");
    return is_whole;
}
