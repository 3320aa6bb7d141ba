#include "sinks/format/parquet/chunk.h"

#include <libdeflate.h>
#include <zstd.h>

#include "sinks/format/parquet/thrift.h"

/* A page ends with the value that takes it to either limit. */
enum { PAGE_BYTES = 512 << 10, PAGE_VALUES = 1 << 16, MOST_HEADER_BYTES = 64 };

/* The fast level looks for fewer matches, which in text costs a few hundredths of the size and
 * saves a quarter of the time. It leaves the other bytes uncompressed unless zstd's parameter
 * literalCompressionMode is on, which a library may refuse. */
enum { USUAL_LEVEL = 1, FAST_LEVEL = -3, LITERALS_ON = 1 };
#define LITERAL_MODE ZSTD_c_experimentalParam5

/* A chunk that is being made. */
struct making {
    struct chunk chunk;
    struct chunk_maker *maker;
    const struct parquet_field *field;
};

/* A stretch of a field's rows. */
struct page {
    size_t first_row, rows;
    const char *values, *nulls;
    size_t first_value, value_count, bytes, null_count;
};

/* Compresses the maker's head and then `rest`, and leaves them behind room for the header. With
 * room for its stated bound, the library fails only for want of memory. */
static size_t compress(struct making *making, const char *rest, size_t length)
{
    struct chunk_maker *maker = making->maker;
    size_t size = maker->head.length + length, room = ZSTD_compressBound(size);
    ZSTD_outBuffer out = {buffer_reserve(&making->chunk.pages, MOST_HEADER_BYTES + room) +
                              MOST_HEADER_BYTES,
                          room, 0};
    ZSTD_inBuffer head = {maker->head.data, maker->head.length, 0}, tail = {rest, length, 0};
    if (!maker->compressor && !(maker->compressor = ZSTD_createCCtx()))
        abort();
    bool is_fast =
        making->field->physical == PHYSICAL_BYTES && length >= PAGE_BYTES / 8 &&
        !ZSTD_isError(ZSTD_CCtx_setParameter(maker->compressor, LITERAL_MODE, LITERALS_ON));
    ZSTD_CCtx_setParameter(maker->compressor, ZSTD_c_compressionLevel,
                           is_fast ? FAST_LEVEL : USUAL_LEVEL);
    ZSTD_CCtx_setPledgedSrcSize(maker->compressor, size);
    if (ZSTD_isError(ZSTD_compressStream2(maker->compressor, &out, &head, ZSTD_e_continue)) ||
        ZSTD_compressStream2(maker->compressor, &out, &tail, ZSTD_e_end))
        abort();
    return out.pos;
}

static void add_page(struct making *making, enum page_type type, size_t count, const char *rest,
                     size_t length)
{
    struct chunk *chunk = &making->chunk;
    size_t size = making->maker->head.length + length, packed = compress(making, rest, length);
    size_t start = chunk->pages.length;
    const char *body = chunk->pages.data + start + MOST_HEADER_BYTES;
    struct thrift header = {.out = &chunk->pages};
    thrift_i32(&header, 1, type);
    thrift_i32(&header, 2, (int32_t)size);
    thrift_i32(&header, 3, (int32_t)packed);
    thrift_i32(&header, 4, (int32_t)libdeflate_crc32(0, body, packed));
    thrift_begin(&header, type == PAGE_DATA ? 5 : 7);
    thrift_i32(&header, 1, (int32_t)count);
    thrift_i32(&header, 2, type == PAGE_DATA ? (int32_t)chunk->encoding : ENCODING_PLAIN);
    if (type == PAGE_DATA) {
        thrift_i32(&header, 3, ENCODING_RLE); /* of the definition levels */
        thrift_i32(&header, 4, ENCODING_RLE); /* of the repetition levels */
    }
    thrift_end(&header);
    thrift_end(&header);
    chunk->uncompressed_bytes += chunk->pages.length - start + size;
    memmove(chunk->pages.data + chunk->pages.length, body, packed);
    chunk->pages.length += packed;
    making->maker->head.length = 0;
}

static uint32_t *room_for_levels(struct buffer *levels, size_t count)
{
    return (uint32_t *)(void *)buffer_reserve(levels, count * sizeof(uint32_t));
}

/* Without `levels`, all of them are 1. */
static void add_levels(struct buffer *out, const uint32_t *levels, size_t count, unsigned bits)
{
    size_t start = out->length + sizeof(uint32_t);
    buffer_add(out, &(uint32_t){0}, sizeof(uint32_t));
    if (levels) {
        rle_add(out, levels, count, bits);
    } else {
        add_varint(out, count << 1);
        buffer_add_char(out, 1);
    }
    uint32_t length = htole32((uint32_t)(out->length - start));
    memcpy(out->data + start - sizeof length, &length, sizeof length);
}

static size_t null_row(const struct page *page, size_t index)
{
    return half_word_load(page->nulls + index * sizeof(uint32_t)) - page->first_row;
}

static void add_definitions(struct chunk_maker *maker, const struct page *page)
{
    if (!page->null_count)
        return add_levels(&maker->head, NULL, page->rows, 1);
    uint32_t *levels = room_for_levels(&maker->definitions, page->rows);
    for (size_t i = 0; i < page->rows; i++)
        levels[i] = 1;
    for (size_t i = 0; i < page->null_count; i++)
        levels[null_row(page, i)] = 0;
    add_levels(&maker->head, levels, page->rows, 1);
}

/* The definition level is 0 for NULL, 1 for an empty list and 2 for an element. The repetition
 * level is 0 at the start of a row. Returns the number of levels. */
static size_t add_lists(struct chunk_maker *maker, const struct page *page)
{
    size_t most = page->rows + page->bytes / sizeof(float), count = 0, nulls = 0;
    uint32_t *definitions = room_for_levels(&maker->definitions, most);
    uint32_t *repetitions = room_for_levels(&maker->repetitions, most);
    const char *value = page->values, *end = value + page->bytes;
    for (size_t row = 0; row < page->rows; row++) {
        bool is_null = nulls < page->null_count && null_row(page, nulls) == row;
        size_t elements = is_null ? 0 : half_word_load(value) / sizeof(float);
        nulls += is_null;
        value += is_null ? 0 : plain_size(value, 0);
        for (size_t i = 0; !i || i < elements; i++) {
            definitions[count] = elements ? 2 : !is_null;
            repetitions[count++] = i > 0;
        }
    }
    add_levels(&maker->head, repetitions, count, 1);
    add_levels(&maker->head, definitions, count, 2);
    for (value = page->values; value < end; value += plain_size(value, 0))
        buffer_add(&maker->head, value + sizeof(uint32_t),
                   half_word_load(value) / sizeof(float) * sizeof(float));
    return count;
}

static void add_booleans(struct buffer *out, const struct page *page)
{
    size_t size = (page->value_count + 7) / 8;
    uint8_t *bits = memset(buffer_reserve(out, size), 0, size);
    for (size_t i = 0; i < page->value_count; i++)
        bits[i / 8] |= (uint8_t)((page->values[i] != 0) << i % 8);
    out->length += size;
}

static void add_indexes(struct chunk_maker *maker, const struct page *page)
{
    const uint32_t *indexes = (const uint32_t *)(void *)maker->dictionary.indexes.data;
    unsigned bits = bits_for((maker->dictionary.count - 1) | 1);
    buffer_add_char(&maker->head, (char)bits);
    rle_add(&maker->head, indexes + page->first_value, page->value_count, bits);
}

static void add_data_page(struct making *making, const struct page *page)
{
    struct chunk_maker *maker = making->maker;
    const struct parquet_field *field = making->field;
    size_t count = page->rows, plain_bytes = 0;
    if (!field->is_required && field->type != PARQUET_FLOATS)
        add_definitions(maker, page);
    if (field->type == PARQUET_FLOATS)
        count = add_lists(maker, page);
    else if (field->type == PARQUET_BOOLEAN)
        add_booleans(&maker->head, page);
    else if (making->chunk.encoding == ENCODING_DICTIONARY)
        add_indexes(maker, page);
    else
        plain_bytes = page->bytes;
    add_page(making, PAGE_DATA, count, page->values, plain_bytes);
    making->chunk.value_count += count;
    making->chunk.data_pages++;
}

/* Returns the first page of the rows that are left. */
static struct page take_page(const struct making *making, const struct page *left)
{
    struct page page = *left;
    size_t width = making->field->width;
    size_t most = left->value_count < PAGE_VALUES ? left->value_count : PAGE_VALUES;
    page.value_count = most;
    page.bytes = most * width;
    if (!width && making->chunk.encoding != ENCODING_DICTIONARY)
        for (page.value_count = 0; page.value_count < most && page.bytes < PAGE_BYTES;
             page.value_count++)
            page.bytes += plain_size(page.values + page.bytes, 0);
    if (page.value_count == left->value_count)
        return page;
    page.null_count = 0;
    while (page.null_count < left->null_count &&
           null_row(&page, page.null_count) < page.value_count + page.null_count)
        page.null_count++;
    page.rows = page.value_count + page.null_count;
    return page;
}

void chunk_make(struct chunk_maker *maker, const struct row_group *group, size_t field,
                struct chunk *chunk)
{
    const struct buffer *values = row_group_values(group, field);
    const struct buffer *nulls = row_group_nulls(group, field);
    struct making making = {.chunk = {.pages = {chunk->pages.data, 0, chunk->pages.capacity},
                                      .null_count = nulls->length / sizeof(uint32_t)},
                            .maker = maker,
                            .field = &group->schema.fields[field]};
    struct page left = {.rows = group->rows,
                        .values = values->data ? values->data : "",
                        .nulls = nulls->data ? nulls->data : "",
                        .value_count = group->rows - making.chunk.null_count,
                        .null_count = making.chunk.null_count};
    struct dictionary *dictionary = &maker->dictionary;
    if (making.field->type != PARQUET_BOOLEAN && making.field->type != PARQUET_FLOATS &&
        dictionary_build(dictionary, values, left.value_count, making.field->width)) {
        values = &dictionary->values;
        add_page(&making, PAGE_DICTIONARY, dictionary->count, values->data, values->length);
        making.chunk.dictionary_bytes = making.chunk.pages.length;
        making.chunk.encoding = ENCODING_DICTIONARY;
    }
    making.chunk.bounds = bounds_of(making.field, values);
    while (left.rows) {
        struct page page = take_page(&making, &left);
        add_data_page(&making, &page);
        left.first_row += page.rows;
        left.rows -= page.rows;
        left.values += page.bytes;
        left.first_value += page.value_count;
        left.value_count -= page.value_count;
        left.nulls += page.null_count * sizeof(uint32_t);
        left.null_count -= page.null_count;
    }
    *chunk = making.chunk;
}

void chunk_maker_free(struct chunk_maker *maker)
{
    ZSTD_freeCCtx(maker->compressor);
    dictionary_free(&maker->dictionary);
    buffer_free(&maker->definitions);
    buffer_free(&maker->repetitions);
    buffer_free(&maker->head);
}
