#include "common/config/members.h"

#include "common/base/text.h"
#include "common/config/scalars.h"
#include "common/model/selection.h"

static bool find_key(const char *const *keys, const char *name, int *key, struct error *err)
{
    *key = 0;
    for (int i = 0; keys[i]; i++)
        if (text_distance(name, keys[i]) < text_distance(name, keys[*key]))
            *key = i;
    return text_equal(name, keys[*key]) ||
           error_set(err, ERROR_SETUP, "unknown key; the nearest known one is %s", keys[*key]);
}

bool members_read(const cJSON *object, const char *path, const char *const *keys,
                  bool (*read)(void *item, int key, const cJSON *value, struct error *err),
                  void *item, struct error *err)
{
    if (!cJSON_IsObject(object))
        return error_set(err, ERROR_SETUP, "%s must be an object, in braces", path);
    for (const cJSON *member = object->child; member; member = member->next) {
        int key;
        if (json_get(object, member->string) != member)
            return error_set(err, ERROR_SETUP, "%s.%s is given twice. Keep one", path,
                             member->string);
        if (!find_key(keys, member->string, &key, err) ||
            (!cJSON_IsNull(member) && !read(item, key, member, err)))
            return error_wrap(err, "%s.%s", path, member->string);
    }
    return true;
}

bool items_read(const cJSON *list, const char *path,
                bool (*read)(void *all, const cJSON *item, const char *path, struct error *err),
                void *all, struct error *err)
{
    if (!cJSON_IsArray(list))
        return error_set(err, ERROR_SETUP, "%s must be a list of objects, in square brackets",
                         path);
    struct buffer place = {0};
    bool ok = true;
    size_t number = 0;
    for (const cJSON *item = list->child; ok && item; item = item->next) {
        place.length = 0;
        buffer_printf(&place, "%s[%zu]", path, number++);
        ok = read(all, item, buffer_text(&place), err);
    }
    buffer_free(&place);
    return ok;
}

bool member_text(const cJSON *value, bool may_be_empty, char **text, struct error *err)
{
    struct buffer buffer = {0};
    bool ok = scalar_text(value, &buffer, err);
    free(*text);
    *text = buffer_take(&buffer);
    return ok &&
           (**text || may_be_empty ||
            error_set(err, ERROR_SETUP, "the value is empty. Give one, or leave the key out"));
}

bool member_names(const cJSON *value, struct strings *names, struct error *err)
{
    char *text = NULL;
    bool ok = true, is_list = cJSON_IsArray(value);
    for (const cJSON *item = is_list ? value->child : value; ok && item;
         item = is_list ? item->next : NULL) {
        ok = member_text(item, false, &text, err);
        if (is_list)
            strings_add(names, text, strlen(text));
        else
            split_list(text, names);
    }
    free(text);
    return ok;
}

bool member_number(const cJSON *value, int64_t least, int64_t most, int64_t *number,
                   struct error *err)
{
    char *text = NULL;
    bool ok = member_text(value, false, &text, err) &&
              scalar_number(trim(text), least, most, number, err);
    free(text);
    return ok;
}

bool member_fraction(const cJSON *value, int64_t *parts, struct error *err)
{
    char *text = NULL;
    bool ok = member_text(value, false, &text, err) && scalar_fraction(trim(text), parts, err);
    free(text);
    return ok;
}

bool member_choice(const cJSON *value, const char *const *choices, int *choice, struct error *err)
{
    char *text = NULL;
    bool ok =
        member_text(value, false, &text, err) && scalar_choice(trim(text), choices, choice, err);
    free(text);
    return ok;
}

bool member_flag(const cJSON *value, bool *flag, struct error *err)
{
    int choice = 0;
    bool ok = member_choice(value, (const char *[]){"false", "true", NULL}, &choice, err);
    *flag = choice;
    return ok;
}

bool members_check_tables(const struct strings *patterns, const char *path, struct error *err)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (!pattern_check(patterns->items[i], err))
            return error_wrap(err, "%s.tables", path);
    return patterns->count ||
           error_set(err, ERROR_SETUP, "%s.tables needs patterns of the form db.table", path);
}
