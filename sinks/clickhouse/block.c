#include "sinks/clickhouse/block.h"

#include <stdio.h>

#include "sinks/clickhouse/wire.h"

/* The server joins what it reads into larger blocks again, so these need only fit the cache. */
enum { PACK_BYTES = 512 << 10, WINDOW_LOG = 17, STREAM_BYTES = 700 << 10, LEVEL = -1 };

static void compress(ZSTD_CCtx **stream, ZSTD_inBuffer *in, ZSTD_EndDirective mode,
                     struct buffer *out)
{
    if (!*stream && (*stream = ZSTD_createCCtx())) {
        ZSTD_CCtx_setParameter(*stream, ZSTD_c_compressionLevel, LEVEL);
        ZSTD_CCtx_setParameter(*stream, ZSTD_c_windowLog, WINDOW_LOG);
    }
    for (size_t left = mode == ZSTD_e_end; left || in->pos < in->size;) {
        size_t room = ZSTD_compressBound(in->size - in->pos) + ((size_t)4 << 10);
        ZSTD_outBuffer end = {buffer_reserve(out, room), room, 0};
        left = *stream ? ZSTD_compressStream2(*stream, &end, in, mode) : (size_t)-1;
        if (ZSTD_isError(left)) { /* with these parameters, only for want of memory */
            fputs("tailrace: out of memory\n", stderr);
            abort();
        }
        out->length += end.pos;
        left = mode == ZSTD_e_end ? left : 0;
    }
}

void ch_stream_add(ZSTD_CCtx **stream, const void *bytes, size_t length, struct buffer *out)
{
    compress(stream, &(ZSTD_inBuffer){bytes, length, 0}, ZSTD_e_continue, out);
}

void ch_stream_end(ZSTD_CCtx **stream, struct buffer *out)
{
    compress(stream, &(ZSTD_inBuffer){"", 0, 0}, ZSTD_e_end, out);
    ZSTD_freeCCtx(*stream);
    *stream = NULL;
}

void ch_block_add_column(struct ch_block *block, const char *name, const struct ch_type *type)
{
    struct ch_block_column *column = APPEND(block->columns, block->column_count);
    *column = (struct ch_block_column){string_copy(name), .type = ch_type_copy(type)};
    column->type.is_low_cardinality = false; /* the server makes the dictionary */
}

void ch_block_free(struct ch_block *block)
{
    for (size_t i = 0; i < block->column_count; i++) {
        free(block->columns[i].name);
        ch_type_free(&block->columns[i].type);
        buffer_free(&block->columns[i].prefix);
        buffer_free(&block->columns[i].data);
    }
    free(block->columns);
    ZSTD_freeCCtx(block->stream);
    buffer_free(&block->body);
    *block = (struct ch_block){0};
}

static void take_row_back(struct ch_block *block, size_t count)
{
    for (struct ch_block_column *column = block->columns; count--; column++) {
        column->data.length = column->row_start;
        column->prefix.length =
            block->rows *
            (column->type.kind == CH_VECTOR ? sizeof(uint64_t) : column->type.nullable);
    }
}

/* A cell has a vector's length before its elements, whereas a column has all the ends first. */
static void move_length(struct ch_block_column *column)
{
    char *start = column->data.data + column->row_start;
    const char *elements = start, *end = column->data.data + column->data.length;
    uint64_t count;
    wire_take_varint(&elements, end, &count);
    memmove(start, elements, (size_t)(end - elements));
    column->data.length -= (size_t)(elements - start);
    wire_add_number(&column->prefix, column->data.length / sizeof(float), sizeof(uint64_t));
}

bool ch_block_put(struct ch_block *block, size_t column, const struct ch_pairing *pairing,
                  const struct value *value, bool may_default, struct buffer *scratch,
                  struct error *err)
{
    struct ch_block_column *own = &block->columns[column];
    bool is_null = true;
    own->row_start = own->data.length;
    if (value->state == VALUE_ABSENT ||
        !ch_cell_add(pairing, value, &own->data, &is_null, scratch, err)) {
        if (!may_default) {
            take_row_back(block, column);
            return false;
        }
        ch_cell_add_default(&own->type, &own->data);
        is_null = true;
    }
    if (own->type.nullable)
        buffer_add_char(&own->prefix, (char)is_null);
    else if (own->type.kind == CH_VECTOR)
        move_length(own);
    return true;
}

void ch_block_put_number(struct ch_block *block, size_t column, uint64_t number)
{
    wire_add_number(&block->columns[column].data, number, block->columns[column].type.width);
}

size_t ch_block_plain_bytes(const struct ch_block *block)
{
    size_t bytes = 0;
    for (size_t i = 0; i < block->column_count; i++)
        bytes += block->columns[i].prefix.length + block->columns[i].data.length;
    return bytes;
}

size_t ch_block_bytes(const struct ch_block *block)
{
    size_t bytes = block->body.length + (block->stream ? STREAM_BYTES : 0);
    for (size_t i = 0; i < block->column_count; i++)
        bytes += sizeof *block->columns + block->columns[i].prefix.capacity +
                 block->columns[i].data.capacity;
    return bytes;
}

static void pack(struct ch_block *block)
{
    struct buffer header = {0};
    wire_add_varint(&header, block->column_count);
    wire_add_varint(&header, block->rows);
    for (size_t i = 0; i < block->column_count; i++) {
        struct ch_block_column *column = &block->columns[i];
        char *type = ch_type_name(&column->type);
        wire_add_text(&header, column->name);
        wire_add_text(&header, type);
        free(type);
        const struct buffer *parts[] = {&header, &column->prefix, &column->data};
        for (size_t part = 0; part < COUNT_OF(parts); part++)
            ch_stream_add(&block->stream, parts[part]->data, parts[part]->length, &block->body);
        header.length = 0;
        buffer_clear(&column->prefix);
        buffer_clear(&column->data);
    }
    buffer_free(&header);
    block->rows = 0;
}

void ch_block_pack(struct ch_block *block)
{
    if (ch_block_plain_bytes(block) >= PACK_BYTES)
        pack(block);
}

struct buffer ch_block_finish(struct ch_block *block)
{
    if (block->rows)
        pack(block);
    ch_stream_end(&block->stream, &block->body);
    struct buffer body = block->body;
    block->body = (struct buffer){0};
    /* Thousands of small bodies can wait for one commit. */
    body.data = memory_resize(body.data, body.capacity = body.length, 1);
    return body;
}
