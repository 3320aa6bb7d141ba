#include "cdc/cluster/card.h"

#include "common/base/text.h"

void card_to_json(const struct card *card, bool with_files, cJSON *json)
{
    if (with_files)
        json_put_texts(json, "files", &card->files);
    json_put_texts(json, "duties", &card->duties);
    json_put_texts(json, "anchors", &card->anchors);
    cJSON_AddBoolToObject(json, "leaving", card->is_leaving);
}

void card_update(struct card *card, const cJSON *json)
{
    if (json_get(json, "files")) {
        card->has_files = true;
        json_get_texts(json, "files", &card->files);
    }
    json_get_texts(json, "duties", &card->duties);
    json_get_texts(json, "anchors", &card->anchors);
    card->is_leaving = json_get_bool(json, "leaving");
}

void card_clear(struct card *card)
{
    map_free(&card->files, free);
    map_free(&card->duties, free);
    map_free(&card->anchors, free);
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

char *card_compare_folders(const struct card *own, const struct card *other)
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
