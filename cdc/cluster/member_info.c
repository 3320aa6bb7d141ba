#include "cdc/cluster/member_info.h"

#include "common/base/text.h"

void member_info_to_json(const struct member_info *info, bool with_files, cJSON *json)
{
    if (with_files)
        json_put_texts(json, "files", &info->files);
    json_put_texts(json, "duties", &info->active);
    json_put_texts(json, "anchors", &info->pinned);
    cJSON_AddBoolToObject(json, "leaving", info->is_leaving);
}

void member_info_update(struct member_info *info, const cJSON *json)
{
    if (json_get(json, "files")) {
        info->has_files = true;
        json_get_texts(json, "files", &info->files);
    }
    json_get_texts(json, "duties", &info->active);
    json_get_texts(json, "anchors", &info->pinned);
    info->is_leaving = json_get_bool(json, "leaving");
}

void member_info_clear(struct member_info *info)
{
    map_free(&info->files, free);
    map_free(&info->active, free);
    map_free(&info->pinned, free);
}

/* Empties the list. */
static void add_clause(struct buffer *out, const char *verb, struct strings *names)
{
    enum { MOST_NAMED = 5 };
    for (size_t i = 0; i < names->count && i < MOST_NAMED; i++)
        buffer_printf(out, "%s%s %s",
                      i             ? ","
                      : out->length ? "; "
                                    : "",
                      i ? "" : verb, names->items[i]);
    if (names->count > MOST_NAMED)
        buffer_printf(out, " and %zu more", names->count - MOST_NAMED);
    strings_free(names);
}

char *member_info_compare_folders(const struct member_info *own, const struct member_info *other)
{
    struct strings missing = {0}, extra = {0}, changed = {0};
    MAP_EACH(file, &own->files) {
        const char *digest = map_get(&other->files, file->key);
        if (!text_equal(digest, file->value))
            strings_add(digest ? &changed : &missing, file->key, strlen(file->key));
    }
    MAP_EACH(file, &other->files)
        if (!map_get(&own->files, file->key))
            strings_add(&extra, file->key, strlen(file->key));
    struct buffer text = {0};
    add_clause(&text, "it lacks", &missing);
    add_clause(&text, "it also has", &extra);
    add_clause(&text, "it has other settings for", &changed);
    return text.length ? buffer_take(&text) : NULL;
}
