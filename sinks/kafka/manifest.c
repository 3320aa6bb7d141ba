#include "sinks/kafka/manifest.h"

#include "common/base/json.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

/* This is part of the state's format: FNV-1a of the key, a zero byte and the value. */
static uint64_t hash_record(const char *key, const char *value)
{
    return hash_bytes(hash_bytes(HASH_START, key, strlen(key) + 1), value, strlen(value));
}

void record_set_put(struct record_set *set, const char *key, const char *value)
{
    char *old =
        value ? map_put(&set->records, key, string_copy(value)) : map_remove(&set->records, key);
    if (old) {
        set->checksum -= hash_record(key, old);
        set->bytes -= strlen(key) + strlen(old);
    }
    if (value) {
        set->checksum += hash_record(key, value);
        set->bytes += strlen(key) + strlen(value);
    }
    free(old);
}

void record_set_free(struct record_set *set)
{
    map_free(&set->records, free);
    *set = (struct record_set){0};
}

char *manifest_write(const struct record_set *set, int64_t from)
{
    cJSON *json = cJSON_CreateObject();
    json_put_u64(json, "from", (uint64_t)from);
    json_put_u64(json, "count", set->records.count);
    json_put_u64(json, "checksum", set->checksum);
    return json_finish(json);
}

struct manifest manifest_read(const char *text)
{
    cJSON *json = cJSON_Parse(text);
    struct manifest manifest = {(int64_t)json_get_u64(json, "from"), json_get_u64(json, "count"),
                                json_get_u64(json, "checksum")};
    cJSON_Delete(json);
    return manifest;
}

bool manifest_matches(const struct manifest *manifest, const struct record_set *set)
{
    return manifest->count == set->records.count && manifest->checksum == set->checksum;
}
