#include "sinks/format/parquet/schema.h"

#include "common/base/text.h"
#include "sinks/format/change_log.h"

/* DuckDB reads a longer decimal as a double, and Spark not at all. */
enum { MOST_DIGITS = 38 };

static const enum parquet_type log_types[] = {PARQUET_STRING, PARQUET_BOOLEAN, PARQUET_INT64};

/* In the order of enum parquet_type. The names are stored in headings. */
static const char *const type_names[] = {"boolean", "int8",    "int16",  "int32",    "int64",
                                         "uint8",   "uint16",  "uint32", "uint64",   "float",
                                         "double",  "decimal", "date",   "datetime", "timestamp",
                                         "string",  "binary",  "floats", NULL};

static enum parquet_type integer_type(unsigned bytes, bool is_unsigned)
{
    unsigned step = bytes <= 2 ? bytes - 1 : bytes <= 4 ? 2 : 3;
    return (is_unsigned ? PARQUET_UINT8 : PARQUET_INT8) + step;
}

static unsigned precision_of(const struct column *column)
{
    unsigned digits = column->result_digits ? column->result_digits : column->length;
    return digits > column->scale ? digits : column->scale ? column->scale : 1;
}

/* Parquet's TIME holds only a time of day. Its JSON is not used either, since ClickHouse then
 * refuses arrays and scalars, and rewrites objects. */
static enum parquet_type type_of(const struct column *column)
{
    if (!column->type)
        return PARQUET_BINARY;
    if (column->type->storage == STORAGE_YEAR)
        return PARQUET_INT16;
    if (column->type->storage == STORAGE_BIT)
        return column->length == 1    ? PARQUET_BOOLEAN
               : column->length <= 32 ? PARQUET_UINT32
                                      : PARQUET_UINT64;
    switch (column->form) {
    case FORM_SIGNED:
    case FORM_UNSIGNED:
        return integer_type(column->type->width, column->form == FORM_UNSIGNED);
    case FORM_DECIMAL:
        return precision_of(column) <= MOST_DIGITS ? PARQUET_DECIMAL : PARQUET_STRING;
    case FORM_FLOAT:
        return PARQUET_FLOAT;
    case FORM_DOUBLE:
        return PARQUET_DOUBLE;
    case FORM_DATE:
        return PARQUET_DATE;
    case FORM_TIME:
        return PARQUET_INT64;
    case FORM_DATETIME:
        return PARQUET_DATETIME;
    case FORM_TIMESTAMP:
        return PARQUET_TIMESTAMP;
    case FORM_BYTES:
    case FORM_GEOMETRY:
        return PARQUET_BINARY;
    case FORM_VECTOR:
        return PARQUET_FLOATS;
    default:
        return PARQUET_STRING;
    }
}

static enum physical_type physical_of(enum parquet_type type, unsigned precision)
{
    switch (type) {
    case PARQUET_BOOLEAN:
        return PHYSICAL_BOOLEAN;
    case PARQUET_INT64:
    case PARQUET_UINT64:
    case PARQUET_DATETIME:
    case PARQUET_TIMESTAMP:
        return PHYSICAL_INT64;
    case PARQUET_FLOAT:
    case PARQUET_FLOATS:
        return PHYSICAL_FLOAT;
    case PARQUET_DOUBLE:
        return PHYSICAL_DOUBLE;
    case PARQUET_DECIMAL:
        return precision <= 9    ? PHYSICAL_INT32
               : precision <= 18 ? PHYSICAL_INT64
                                 : PHYSICAL_FIXED_BYTES;
    case PARQUET_STRING:
    case PARQUET_BINARY:
        return PHYSICAL_BYTES;
    default:
        return PHYSICAL_INT32;
    }
}

static struct parquet_field make_field(const char *name, enum parquet_type type, unsigned precision,
                                       unsigned scale)
{
    static const uint8_t widths[] = {
        [PHYSICAL_BOOLEAN] = 1, [PHYSICAL_INT32] = 4,  [PHYSICAL_INT64] = 8,
        [PHYSICAL_FLOAT] = 4,   [PHYSICAL_DOUBLE] = 8, [PHYSICAL_BYTES] = 0};
    struct parquet_field field = {name, .type = type, .physical = physical_of(type, precision)};
    if (type == PARQUET_DECIMAL) {
        field.precision = (uint8_t)precision;
        field.scale = (uint8_t)scale;
    }
    /* A digit takes 3.322 bits, and the sign takes one. */
    field.width = field.physical == PHYSICAL_FIXED_BYTES
                      ? (uint8_t)((precision * 3322 / 1000 + 9) / 8)
                  : type == PARQUET_FLOATS ? 0
                                           : widths[field.physical];
    return field;
}

struct parquet_field parquet_field_of(const struct column *column)
{
    return make_field(column->name, type_of(column), precision_of(column), column->scale);
}

bool parquet_same_type(const struct parquet_field *a, const struct parquet_field *b)
{
    return a->type == b->type && a->precision == b->precision && a->scale == b->scale;
}

static cJSON *describe_field(cJSON *fields, struct parquet_field field)
{
    cJSON *json = json_append_object(fields);
    json_put_string(json, "name", field.name);
    json_put_string(json, "type", type_names[field.type]);
    if (field.type == PARQUET_DECIMAL) {
        json_put_u64(json, "precision", field.precision);
        json_put_u64(json, "scale", field.scale);
    }
    return json;
}

static cJSON *describe_key(const struct table *table)
{
    cJSON *key = cJSON_CreateArray();
    for (size_t i = 0; i < table->key_count; i++)
        cJSON_AddItemToArray(key, cJSON_CreateString(table->columns[table->key[i]].name));
    return key;
}

/* The lineage is there so that a column which replaces another of its name begins a new file. */
const char *parquet_heading(struct table *table, bool is_log)
{
    static const struct attachment_type attachment = {free};
    const char *known = table_attachment(table, &attachment);
    if (known)
        return known;
    cJSON *json = cJSON_CreateObject(), *fields = cJSON_AddArrayToObject(json, "fields");
    for (size_t i = 0; i < table->column_count; i++) {
        cJSON *field = describe_field(fields, parquet_field_of(&table->columns[i]));
        if (table->columns[i].lineage)
            json_put_string(field, "lineage", table->columns[i].lineage);
    }
    for (size_t i = 0; is_log && i < LOG_COLUMNS; i++)
        describe_field(fields, make_field(change_log_columns[i], log_types[i], 0, 0));
    cJSON_AddItemToObject(json, "key", describe_key(table));
    cJSON_AddBoolToObject(json, "isLog", is_log);
    return table_attach(table, &attachment, json_finish(json));
}

static bool parse_field(const cJSON *json, struct parquet_field *field)
{
    const char *name = json_get_string(json, "name");
    int type = text_index(type_names, json_get_string(json, "type"));
    uint64_t precision = json_get_u64(json, "precision"), scale = json_get_u64(json, "scale");
    if (!name || type < 0 || precision > MOST_DIGITS || scale > precision)
        return false;
    *field = make_field(name, (enum parquet_type)type, (unsigned)precision, (unsigned)scale);
    return true;
}

bool parquet_heading_covers(const char *heading, struct table *table)
{
    cJSON *json = cJSON_Parse(heading), *key = describe_key(table);
    const cJSON *item;
    size_t covered = 0;
    cJSON_ArrayForEach(item, json_get(json, "fields")) {
        struct parquet_field field;
        const struct column *column =
            parse_field(item, &field) ? table_find_column(table, field.name) : NULL;
        if (!column || !text_equal(column->name, field.name))
            continue;
        struct parquet_field own = parquet_field_of(column);
        covered += parquet_same_type(&field, &own);
    }
    bool covers = covered == table->column_count && cJSON_Compare(key, json_get(json, "key"), true);
    cJSON_Delete(json);
    cJSON_Delete(key);
    return covers;
}

bool parquet_schema_parse(struct parquet_schema *schema, const char *heading, const char *field_ids,
                          struct error *err)
{
    *schema = (struct parquet_schema){string_copy(heading), .json = cJSON_Parse(heading)};
    cJSON *ids = cJSON_Parse(field_ids);
    const cJSON *item;
    struct map by_name = {0};
    cJSON_ArrayForEach(item, json_get(ids, "ids"))
        if (item->string)
            map_put(&by_name, item->string, (void *)item);
    bool ok = true;
    cJSON_ArrayForEach(item, json_get(schema->json, "fields")) {
        struct parquet_field *field = APPEND(schema->fields, schema->count);
        const cJSON *id = ok && parse_field(item, field) ? map_get(&by_name, field->name) : NULL;
        ok = id && cJSON_IsNumber(id);
        field->id = ok ? id->valueint : 0;
    }
    map_free(&by_name, NULL);
    cJSON_Delete(ids);
    size_t own = json_get_bool(schema->json, "isLog") ? LOG_COLUMNS : 0;
    ok = ok && schema->count > own;
    schema->table_count = schema->count - own;
    for (size_t i = 0; ok && i < own; i++) {
        schema->fields[schema->table_count + i].is_required = true;
        ok = schema->fields[schema->table_count + i].type == log_types[i];
    }
    if (!ok)
        parquet_schema_free(schema);
    return ok || error_set(err, ERROR_FATAL,
                           "the saved schema of a Parquet file is damaged. Restore the state "
                           "directory from a backup, or start again with a new one");
}

void parquet_schema_free(struct parquet_schema *schema)
{
    free(schema->heading);
    cJSON_Delete(schema->json);
    free(schema->fields);
    *schema = (struct parquet_schema){0};
}
