/* thrift.h: writes Thrift's compact protocol, in which Parquet has its page headers and footer.
 *
 * A struct's fields must be added in rising order, and no more than 15 numbers apart. */
#pragma once

#include <assert.h>
#include <stdint.h>

#include "common/base/buffer.h"

enum thrift_type {
    THRIFT_TRUE = 1,
    THRIFT_FALSE = 2,
    THRIFT_I8 = 3,
    THRIFT_I32 = 5,
    THRIFT_I64 = 6,
    THRIFT_BINARY = 8,
    THRIFT_LIST = 9,
    THRIFT_STRUCT = 12
};

/* With only `out` set, it is at the start of an outermost struct. */
struct thrift {
    struct buffer *out;
    unsigned depth;
    uint8_t last[8]; /* at each depth, the number of the last field */
};

static inline void add_varint(struct buffer *out, uint64_t value)
{
    char *end = buffer_reserve(out, 10);
    for (; value >= 0x80; value >>= 7)
        *end++ = (char)(value | 0x80);
    *end++ = (char)value;
    buffer_advance(out, end);
}

static inline void add_zigzag(struct buffer *out, int64_t value)
{
    add_varint(out, (uint64_t)value << 1 ^ (uint64_t)(value >> 63));
}

static inline void thrift_field(struct thrift *thrift, uint8_t field, enum thrift_type type)
{
    int step = field - thrift->last[thrift->depth];
    assert(step > 0 && step < 16);
    buffer_add_char(thrift->out, (char)(step << 4 | (int)type));
    thrift->last[thrift->depth] = field;
}

static inline void thrift_bool(struct thrift *thrift, uint8_t field, bool value)
{
    thrift_field(thrift, field, value ? THRIFT_TRUE : THRIFT_FALSE);
}

static inline void thrift_i32(struct thrift *thrift, uint8_t field, int32_t value)
{
    thrift_field(thrift, field, THRIFT_I32);
    add_zigzag(thrift->out, value);
}

static inline void thrift_i64(struct thrift *thrift, uint8_t field, uint64_t value)
{
    thrift_field(thrift, field, THRIFT_I64);
    add_zigzag(thrift->out, (int64_t)value);
}

static inline void thrift_bytes_item(struct thrift *thrift, const void *bytes, size_t length)
{
    add_varint(thrift->out, length);
    buffer_add(thrift->out, bytes, length);
}

static inline void thrift_bytes(struct thrift *thrift, uint8_t field, const void *bytes,
                                size_t length)
{
    thrift_field(thrift, field, THRIFT_BINARY);
    thrift_bytes_item(thrift, bytes, length);
}

static inline void thrift_text(struct thrift *thrift, uint8_t field, const char *text)
{
    thrift_bytes(thrift, field, text, strlen(text));
}

/* The caller then adds that many items. */
static inline void thrift_list(struct thrift *thrift, uint8_t field, enum thrift_type type,
                               uint64_t count)
{
    thrift_field(thrift, field, THRIFT_LIST);
    buffer_add_char(thrift->out, (char)((count < 15 ? count : 15) << 4 | type));
    if (count >= 15)
        add_varint(thrift->out, count);
}

/* The next two begin a struct, as an item of a list and as a field. */
static inline void thrift_begin_item(struct thrift *thrift)
{
    assert(thrift->depth + 1 < COUNT_OF(thrift->last));
    thrift->last[++thrift->depth] = 0;
}

static inline void thrift_begin(struct thrift *thrift, uint8_t field)
{
    thrift_field(thrift, field, THRIFT_STRUCT);
    thrift_begin_item(thrift);
}

/* Ends a struct, which may be the outermost. */
static inline void thrift_end(struct thrift *thrift)
{
    buffer_add_char(thrift->out, 0);
    thrift->depth -= thrift->depth > 0;
}

static inline void thrift_empty(struct thrift *thrift, uint8_t field)
{
    thrift_begin(thrift, field);
    thrift_end(thrift);
}
