/* footer.c: the numbers of fields and of enums here are those of parquet.thrift. */
#include "sinks/format/parquet/footer.h"

#include "common/base/version.h"
#include "sinks/format/parquet/thrift.h"

enum { CODEC_ZSTD = 6, FORMAT_VERSION = 1 };
enum repetition { REQUIRED, OPTIONAL, REPEATED };
enum logical_type {
    LOGICAL_NONE,
    LOGICAL_STRING = 1,
    LOGICAL_LIST = 3,
    LOGICAL_DECIMAL = 5,
    LOGICAL_DATE = 6,
    LOGICAL_TIMESTAMP = 8,
    LOGICAL_INTEGER = 10
};

/* A list's element needs a field id too, which is the list's plus this. */
enum { ELEMENT_IDS = 1000000000, NOT_CONVERTED = -1 };

/* Older readers go by the converted type. It has no timestamp without a time zone. */
static const struct annotation {
    enum logical_type logical;
    int converted;
    uint8_t bits;
} annotations[] = {
    [PARQUET_INT8] = {LOGICAL_INTEGER, 15, 8},
    [PARQUET_INT16] = {LOGICAL_INTEGER, 16, 16},
    [PARQUET_UINT8] = {LOGICAL_INTEGER, 11, 8},
    [PARQUET_UINT16] = {LOGICAL_INTEGER, 12, 16},
    [PARQUET_UINT32] = {LOGICAL_INTEGER, 13, 32},
    [PARQUET_UINT64] = {LOGICAL_INTEGER, 14, 64},
    [PARQUET_DECIMAL] = {LOGICAL_DECIMAL, 5, 0},
    [PARQUET_DATE] = {LOGICAL_DATE, 6, 0},
    [PARQUET_DATETIME] = {LOGICAL_TIMESTAMP, NOT_CONVERTED, 0},
    [PARQUET_TIMESTAMP] = {LOGICAL_TIMESTAMP, 10, 0},
    [PARQUET_STRING] = {LOGICAL_STRING, 0, 0},
    [PARQUET_FLOATS] = {LOGICAL_LIST, 3, 0},
};

static void add_statistics(struct thrift *thrift, const struct chunk *chunk)
{
    const struct bounds *bounds = &chunk->bounds;
    thrift_begin(thrift, 12);
    thrift_i64(thrift, 3, chunk->null_count);
    if (bounds->exist) {
        thrift_bytes(thrift, 5, bounds->max.bytes, bounds->max.length);
        thrift_bytes(thrift, 6, bounds->min.bytes, bounds->min.length);
        thrift_bool(thrift, 7, bounds->max.is_exact);
        thrift_bool(thrift, 8, bounds->min.is_exact);
    }
    thrift_end(thrift);
}

static void add_page_count(struct thrift *thrift, enum page_type type,
                           enum parquet_encoding encoding, uint32_t count)
{
    thrift_begin_item(thrift);
    thrift_i32(thrift, 1, type);
    thrift_i32(thrift, 2, encoding);
    thrift_i32(thrift, 3, (int32_t)count);
    thrift_end(thrift);
}

static void add_chunk(struct thrift *thrift, const struct parquet_field *field,
                      const struct chunk *chunk, uint64_t offset)
{
    const char *path[] = {field->name, "list", "element"};
    size_t depth = field->type == PARQUET_FLOATS ? COUNT_OF(path) : 1;
    bool has_dictionary = chunk->dictionary_bytes;
    thrift_begin_item(thrift);
    thrift_i64(thrift, 2, 0); /* an offset that is required, but no longer used */
    thrift_begin(thrift, 3);
    thrift_i32(thrift, 1, field->physical);
    thrift_list(thrift, 2, THRIFT_I32, 2 + has_dictionary);
    if (has_dictionary)
        add_zigzag(thrift->out, ENCODING_PLAIN);
    add_zigzag(thrift->out, ENCODING_RLE);
    add_zigzag(thrift->out, chunk->encoding);
    thrift_list(thrift, 3, THRIFT_BINARY, depth);
    for (size_t i = 0; i < depth; i++)
        thrift_bytes_item(thrift, path[i], strlen(path[i]));
    thrift_i32(thrift, 4, CODEC_ZSTD);
    thrift_i64(thrift, 5, chunk->value_count);
    thrift_i64(thrift, 6, chunk->uncompressed_bytes);
    thrift_i64(thrift, 7, chunk->pages.length);
    thrift_i64(thrift, 9, offset + chunk->dictionary_bytes);
    if (has_dictionary)
        thrift_i64(thrift, 11, offset);
    if (field->type != PARQUET_FLOATS)
        add_statistics(thrift, chunk);
    thrift_list(thrift, 13, THRIFT_STRUCT, 1 + has_dictionary);
    if (has_dictionary)
        add_page_count(thrift, PAGE_DICTIONARY, ENCODING_PLAIN, 1);
    add_page_count(thrift, PAGE_DATA, chunk->encoding, chunk->data_pages);
    thrift_end(thrift);
    thrift_end(thrift);
}

void footer_add_group(struct footer *footer, const struct row_group *group,
                      const struct chunk *chunks, uint64_t offset)
{
    struct thrift thrift = {.out = &footer->groups};
    uint64_t size = 0, uncompressed = 0;
    thrift_list(&thrift, 1, THRIFT_STRUCT, group->schema.count);
    for (size_t i = 0; i < group->schema.count; i++) {
        add_chunk(&thrift, &group->schema.fields[i], &chunks[i], offset + size);
        size += chunks[i].pages.length;
        uncompressed += chunks[i].uncompressed_bytes;
    }
    thrift_i64(&thrift, 2, uncompressed);
    thrift_i64(&thrift, 3, group->rows);
    thrift_i64(&thrift, 5, offset);
    thrift_i64(&thrift, 6, size);
    thrift_end(&thrift);
    footer->group_count++;
    footer->rows += group->rows;
}

static void add_logical_type(struct thrift *thrift, const struct parquet_field *field)
{
    const struct annotation *annotation = &annotations[field->type];
    thrift_begin(thrift, 10);
    thrift_begin(thrift, (uint8_t)annotation->logical);
    if (annotation->logical == LOGICAL_INTEGER) {
        thrift_field(thrift, 1, THRIFT_I8);
        buffer_add_char(thrift->out, (char)annotation->bits);
        thrift_bool(thrift, 2, field->type < PARQUET_UINT8); /* whether it is signed */
    } else if (annotation->logical == LOGICAL_DECIMAL) {
        thrift_i32(thrift, 1, field->scale);
        thrift_i32(thrift, 2, field->precision);
    } else if (annotation->logical == LOGICAL_TIMESTAMP) {
        thrift_bool(thrift, 1, field->type == PARQUET_TIMESTAMP); /* whether it is in UTC */
        thrift_begin(thrift, 2);
        thrift_empty(thrift, 2); /* microseconds */
        thrift_end(thrift);
    }
    thrift_end(thrift);
    thrift_end(thrift);
}

static void add_field(struct thrift *thrift, const struct parquet_field *field)
{
    const struct annotation *annotation = &annotations[field->type];
    bool is_list = field->type == PARQUET_FLOATS;
    thrift_begin_item(thrift);
    if (!is_list)
        thrift_i32(thrift, 1, field->physical);
    if (field->physical == PHYSICAL_FIXED_BYTES)
        thrift_i32(thrift, 2, field->width);
    thrift_i32(thrift, 3, field->is_required ? REQUIRED : OPTIONAL);
    thrift_text(thrift, 4, field->name);
    if (is_list)
        thrift_i32(thrift, 5, 1);
    if (annotation->logical && annotation->converted != NOT_CONVERTED)
        thrift_i32(thrift, 6, annotation->converted);
    if (field->type == PARQUET_DECIMAL) {
        thrift_i32(thrift, 7, field->scale);
        thrift_i32(thrift, 8, field->precision);
    }
    thrift_i32(thrift, 9, field->id);
    if (annotation->logical)
        add_logical_type(thrift, field);
    thrift_end(thrift);
}

/* Adds the two nodes below a list. */
static void add_element(struct thrift *thrift, const struct parquet_field *list)
{
    thrift_begin_item(thrift);
    thrift_i32(thrift, 3, REPEATED);
    thrift_text(thrift, 4, "list");
    thrift_i32(thrift, 5, 1);
    thrift_end(thrift);
    add_field(thrift, &(struct parquet_field){"element", list->id % ELEMENT_IDS + ELEMENT_IDS,
                                              PARQUET_FLOAT, PHYSICAL_FLOAT, .is_required = true});
}

static void add_schema(struct thrift *thrift, const struct parquet_schema *schema)
{
    size_t nodes = 1;
    for (size_t i = 0; i < schema->count; i++)
        nodes += schema->fields[i].type == PARQUET_FLOATS ? 3 : 1;
    thrift_list(thrift, 2, THRIFT_STRUCT, nodes);
    thrift_begin_item(thrift);
    thrift_text(thrift, 4, "schema");
    thrift_i32(thrift, 5, (int32_t)schema->count);
    thrift_end(thrift);
    for (size_t i = 0; i < schema->count; i++) {
        add_field(thrift, &schema->fields[i]);
        if (schema->fields[i].type == PARQUET_FLOATS)
            add_element(thrift, &schema->fields[i]);
    }
}

static void add_key(struct thrift *thrift, const struct parquet_schema *schema)
{
    char *key = cJSON_PrintUnformatted(json_get(schema->json, "key"));
    thrift_list(thrift, 5, THRIFT_STRUCT, 1);
    thrift_begin_item(thrift);
    thrift_text(thrift, 1, "tailrace.key");
    thrift_text(thrift, 2, key ? key : "[]");
    thrift_end(thrift);
    free(key);
}

void footer_write(const struct footer *footer, const struct parquet_schema *schema,
                  struct buffer *out)
{
    size_t start = out->length;
    struct thrift thrift = {.out = out};
    thrift_i32(&thrift, 1, FORMAT_VERSION);
    add_schema(&thrift, schema);
    thrift_i64(&thrift, 3, footer->rows);
    thrift_list(&thrift, 4, THRIFT_STRUCT, footer->group_count);
    buffer_add(out, footer->groups.data, footer->groups.length);
    add_key(&thrift, schema);
    /* Java's reader ignores the statistics of strings unless this has the form that it knows. */
    thrift_text(&thrift, 6, "tailrace version " VERSION " (build " VERSION ")");
    thrift_list(&thrift, 7, THRIFT_STRUCT, schema->count);
    for (size_t i = 0; i < schema->count; i++) {
        thrift_begin_item(&thrift);
        thrift_empty(&thrift, 1); /* the statistics are in the order of the column's type */
        thrift_end(&thrift);
    }
    thrift_end(&thrift);
    buffer_add(out, &(uint32_t){htole32((uint32_t)(out->length - start))}, sizeof(uint32_t));
    buffer_add_text(out, PARQUET_MAGIC);
}
