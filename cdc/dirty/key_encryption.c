#include "cdc/dirty/key_encryption.h"

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/model/records.h"

static bool seals(const struct transforms *transforms)
{
    return transforms->has_secrets && transforms->key.length;
}

char *key_encryption_seal(const struct transforms *transforms, char *text)
{
    if (!text || !seals(transforms))
        return text;
    char *sealed = text_seal(&transforms->key, text);
    free(text);
    return sealed;
}

char *key_encryption_open(const struct transforms *transforms, const char *text, struct error *err)
{
    char *opened = text_unseal(&transforms->key, text);
    if (!opened)
        error_set(
            err, ERROR_SETUP,
            "the state has keys of rows that were encrypted under another key file. Name that "
            "one in keyFile, or start again with: tailrace reset --yes");
    return opened;
}

char *key_encryption_seal_record(const struct transforms *transforms, const struct record *record)
{
    if (!seals(transforms) || !record->value || !text_after(record->key, RECORD_TABLE))
        return NULL;
    cJSON *json = cJSON_Parse(record->value);
    const cJSON *ranges = json_get(json, "copied"), *range;
    cJSON_ArrayForEach(range, ranges) {
        for (cJSON *bound = range->child; bound; bound = bound->next) {
            char *sealed =
                key_encryption_seal(transforms, string_copy(cJSON_GetStringValue(bound)));
            if (sealed)
                cJSON_SetValuestring(bound, sealed);
            free(sealed);
        }
    }
    return json_finish(json);
}

static bool open_bound(const struct transforms *transforms, char **bound, struct error *err)
{
    char *opened = *bound ? key_encryption_open(transforms, *bound, err) : NULL;
    if (*bound && !opened)
        return false;
    free(*bound);
    *bound = opened;
    return true;
}

bool key_encryption_open_registry(const struct transforms *transforms,
                                  struct table_registry *registry, struct error *err)
{
    MAP_EACH(entry, &registry->tables) {
        struct coverage *copied = &((struct table_state *)entry->value)->copied;
        for (size_t i = 0; i < copied->count; i++)
            if (!open_bound(transforms, &copied->ranges[i].after, err) ||
                !open_bound(transforms, &copied->ranges[i].through, err))
                return false;
    }
    return true;
}
