#include "common/model/stored_table.h"

#include "common/base/escape.h"
#include "common/model/column.h"

size_t stored_table_find(const struct stored_table *stored, const char *column)
{
    for (size_t i = 0; i < stored->field_count; i++)
        if (same_name(stored->fields[i].column, column))
            return i;
    return SIZE_MAX;
}

void stored_table_free(struct stored_table *stored)
{
    if (!stored)
        return;
    for (size_t i = 0; i < stored->field_count; i++) {
        free(stored->fields[i].column);
        buffer_free(&stored->fields[i].backfill);
    }
    free(stored->fields);
    free(stored);
}

static void field_to_json(const struct stored_field *field, cJSON *json)
{
    json_put_string(json, "column", field->column);
    if (field->is_secret)
        cJSON_AddTrueToObject(json, "secret");
    struct buffer hex = {0};
    add_hex(&hex, field->backfill.data, field->backfill.length);
    if (hex.length)
        json_put_string(json, "backfill", buffer_text(&hex));
    buffer_free(&hex);
}

cJSON *stored_table_to_json(const struct stored_table *stored)
{
    cJSON *json = cJSON_CreateObject(), *fields = cJSON_AddArrayToObject(json, "fields");
    for (size_t i = 0; i < stored->field_count; i++)
        field_to_json(&stored->fields[i], json_append_object(fields));
    json_put_u64(json, "id", stored->id);
    json_put_u64(json, "keyFields", stored->key_count);
    cJSON_AddBoolToObject(json, "keyless", stored->is_keyless);
    cJSON_AddBoolToObject(json, "followsCopy", stored->follows_copy);
    cJSON_AddBoolToObject(json, "outdated", stored->is_outdated);
    return json;
}

static bool field_from_json(struct stored_field *field, const cJSON *json)
{
    const char *hex = json_get_string(json, "backfill");
    field->column = string_copy(json_get_string(json, "column"));
    field->is_secret = json_get_bool(json, "secret");
    if (!hex)
        return true;
    uint8_t *bytes = (uint8_t *)buffer_reserve(&field->backfill, strlen(hex) / 2);
    return parse_hex(hex, field->backfill.length = strlen(hex) / 2, bytes);
}

struct stored_table *stored_table_from_json(const cJSON *json)
{
    struct stored_table *stored = memory_zeroed(1, sizeof *stored);
    *stored = (struct stored_table){.id = json_get_u64(json, "id"),
                                    .key_count = json_get_u64(json, "keyFields"),
                                    .is_keyless = json_get_bool(json, "keyless"),
                                    .follows_copy = json_get_bool(json, "followsCopy"),
                                    .is_outdated = json_get_bool(json, "outdated")};
    const cJSON *fields = json_get(json, "fields"), *field;
    bool is_whole = stored->id > 0;
    cJSON_ArrayForEach(field, fields)
        is_whole &= field_from_json(APPEND(stored->fields, stored->field_count), field);
    if (is_whole && stored->key_count <= stored->field_count)
        return stored;
    stored_table_free(stored);
    return NULL;
}
