/* span.h: borrowed bytes, and the variable-length integers that frame them in the cascade store. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

struct span {
    const uint8_t *bytes;
    size_t length;
};

enum { VARINT_MAX_BYTES = 10 };

static inline struct span span_of(const struct buffer *buffer)
{
    return (struct span){(const uint8_t *)(buffer->data ? buffer->data : ""), buffer->length};
}

static inline struct cursor span_cursor(struct span span)
{
    return cursor_over(span.bytes, span.length);
}

/* Like strcmp. */
static inline int span_compare(struct span a, struct span b)
{
    int order = memcmp(a.bytes, b.bytes, a.length < b.length ? a.length : b.length);
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

static inline bool span_starts_with(struct span span, struct span prefix)
{
    return span.length >= prefix.length && !memcmp(span.bytes, prefix.bytes, prefix.length);
}

/* Writes seven bits to a byte, lowest first, and returns the new end. */
static ALWAYS_INLINE char *put_varint(char *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *out++ = (char)(number | 0x80);
    *out = (char)number;
    return out + 1;
}

static inline void add_varint(struct buffer *out, uint64_t number)
{
    buffer_advance(out, put_varint(buffer_reserve(out, VARINT_MAX_BYTES), number));
}

static ALWAYS_INLINE uint64_t take_varint(struct cursor *in)
{
    uint64_t number = 0;
    for (unsigned shift = 0; in->left && shift < 64; shift += 7) {
        uint8_t byte = *in->next++;
        in->left--;
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return number;
    }
    cursor_fail(in);
    return 0;
}

/* Appends the length, and then the bytes. */
static inline void add_span(struct buffer *out, struct span span)
{
    char *end = put_varint(buffer_reserve(out, VARINT_MAX_BYTES + span.length), span.length);
    buffer_advance(out, mempcpy(end, span.bytes, span.length));
}

static ALWAYS_INLINE struct span take_span(struct cursor *in)
{
    struct cursor part = cursor_part(in, take_varint(in));
    return (struct span){part.next, part.left};
}
