/* wire.h: the integers and strings of ClickHouse's binary formats. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/simd.h"

enum { VARINT_MAX_BYTES = 10 };

/* Appends the lowest `width` bytes, least first. The width is at most eight. */
static inline void wire_add_number(struct buffer *out, uint64_t number, unsigned width)
{
    word_store(buffer_reserve(out, sizeof number), number);
    out->length += width;
}

static inline uint64_t wire_number(const char *bytes, unsigned width)
{
    uint64_t number = 0;
    for (unsigned i = 0; i < width; i++)
        number |= (uint64_t)(uint8_t)bytes[i] << 8 * i;
    return number;
}

static inline void wire_add_varint(struct buffer *out, uint64_t number)
{
    char *end = buffer_reserve(out, VARINT_MAX_BYTES);
    for (; number > 127; number >>= 7)
        *end++ = (char)(number | 128);
    *end++ = (char)number;
    buffer_advance(out, end);
}

/* Reads a number at *next and moves past it. False if it does not end before `end`. */
static inline bool wire_take_varint(const char **next, const char *end, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; *next < end && shift < 64; shift += 7) {
        uint8_t byte = (uint8_t) * (*next)++;
        *number |= (uint64_t)(byte & 127) << shift;
        if (byte < 128)
            return true;
    }
    return false;
}

static inline void wire_add_string(struct buffer *out, const void *bytes, size_t length)
{
    wire_add_varint(out, length);
    buffer_add(out, bytes, length);
}

static inline void wire_add_text(struct buffer *out, const char *text)
{
    wire_add_string(out, text, strlen(text));
}
