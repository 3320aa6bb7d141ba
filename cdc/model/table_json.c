/* table_json.c: a table definition as a state record. */
#include "cdc/model/table.h"

#include "cdc/base/text.h"

/* cJSON ends a string at a zero byte, so a label that holds one is kept as an array of bytes. */
static cJSON *label_to_json(const struct label *label)
{
    if (strlen(label->text) == label->length)
        return cJSON_CreateString(label->text);
    cJSON *bytes = cJSON_CreateArray();
    for (size_t i = 0; i < label->length; i++)
        cJSON_AddItemToArray(bytes, cJSON_CreateNumber((uint8_t)label->text[i]));
    return bytes;
}

static void label_from_json(struct column *column, const cJSON *json)
{
    struct buffer text = {0};
    if (cJSON_IsString(json))
        buffer_add_text(&text, json->valuestring);
    const cJSON *byte;
    cJSON_ArrayForEach(byte, json)
        buffer_add_char(&text, (char)byte->valueint);
    column_add_label(column, text.data, text.length);
    buffer_free(&text);
}

static void column_to_json(const struct column *column, cJSON *json)
{
    json_put_string(json, "name", column->name);
    json_put_string(json, "type", column->type_name);
    json_put_u64(json, "length", column->length);
    json_put_u64(json, "scale", column->scale);
    cJSON_AddBoolToObject(json, "unsigned", column->is_unsigned);
    cJSON_AddBoolToObject(json, "nullable", column->nullable);
    json_put_string(json, "charset", column->charset_name);
    json_put_string(json, "collation", column->collation);
    cJSON *labels = column->label_count ? cJSON_AddArrayToObject(json, "labels") : NULL;
    for (size_t i = 0; i < column->label_count; i++)
        cJSON_AddItemToArray(labels, label_to_json(&column->labels[i]));
}

static bool column_from_json(struct table *table, const cJSON *json)
{
    if (!json_get_string(json, "name") || !json_get_string(json, "type"))
        return false;
    struct column *column = table_add_column(table, json_get_string(json, "name"));
    column->type_name = string_copy(json_get_string(json, "type"));
    column->length = (uint32_t)json_get_u64(json, "length");
    column->scale = (uint8_t)json_get_u64(json, "scale");
    column->is_unsigned = json_get_bool(json, "unsigned");
    column->nullable = json_get_bool(json, "nullable");
    column->charset_name = string_copy(json_get_string(json, "charset"));
    column->collation = string_copy(json_get_string(json, "collation"));
    const cJSON *labels = json_get(json, "labels"), *label;
    cJSON_ArrayForEach(label, labels)
        label_from_json(column, label);
    return true;
}

static void index_to_json(const struct index *index, cJSON *json)
{
    json_put_string(json, "name", index->name);
    json_put_strings(json, "columns", &index->columns);
    cJSON_AddBoolToObject(json, "unique", index->unique);
    cJSON_AddBoolToObject(json, "unsorted", index->unsorted);
}

static bool index_from_json(struct table *table, const cJSON *json)
{
    struct index *index = table_add_index(table, json_get_string(json, "name"));
    json_get_strings(json, "columns", &index->columns);
    index->unique = json_get_bool(json, "unique");
    index->unsorted = json_get_bool(json, "unsorted");
    return index->name && index->columns.count;
}

cJSON *table_to_json(const struct table *table)
{
    cJSON *json = cJSON_CreateObject();
    cJSON *columns = cJSON_AddArrayToObject(json, "columns");
    cJSON *indexes = cJSON_AddArrayToObject(json, "indexes");
    for (size_t i = 0; i < table->column_count; i++)
        column_to_json(&table->columns[i], json_append_object(columns));
    for (size_t i = 0; i < table->index_count; i++)
        index_to_json(&table->indexes[i], json_append_object(indexes));
    return json;
}

struct table *table_from_json(const char *db, const char *name, const cJSON *json)
{
    struct table *table = table_new(db, name);
    const cJSON *columns = json_get(json, "columns"), *indexes = json_get(json, "indexes"), *item;
    bool whole = cJSON_GetArraySize(columns) > 0;
    cJSON_ArrayForEach(item, columns)
        whole &= column_from_json(table, item);
    cJSON_ArrayForEach(item, indexes)
        whole &= index_from_json(table, item);
    if (!whole) {
        table_release(table);
        return NULL;
    }
    table_finish(table);
    return table;
}
