/* cursor.h: reads wire bytes within bounds.
 *
 * After one short read every later read yields nothing, so take a run of fields and test
 * `failed` once before using any. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/word.h"

struct cursor {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t length)
{
    return (struct cursor){.next = bytes, .left = length};
}

static ALWAYS_INLINE void cursor_fail(struct cursor *in)
{
    in->failed = true;
    in->left = 0;
}

/* The next `length` bytes; not to be read if the cursor has failed. */
static ALWAYS_INLINE const uint8_t *cursor_bytes(struct cursor *in, uint64_t length)
{
    const uint8_t *bytes = in->next;
    if (length > in->left) {
        cursor_fail(in);
        return bytes;
    }
    in->next += length;
    in->left -= length;
    return bytes;
}

/* The next `length` bytes as a cursor of their own. */
static ALWAYS_INLINE struct cursor cursor_part(struct cursor *in, uint64_t length)
{
    const uint8_t *bytes = cursor_bytes(in, length);
    return (struct cursor){bytes, in->failed ? 0 : length, in->failed};
}

/* Takes up to eight bytes, as the low ones of a word whose others mean nothing. */
static ALWAYS_INLINE uint64_t cursor_word(struct cursor *in, size_t width)
{
    const uint8_t *bytes = in->next;
    if (LIKELY(in->left >= 8)) {
        in->next += width;
        in->left -= width;
        return word_load(bytes);
    }
    cursor_bytes(in, width);
    return in->failed ? 0 : word_load_part(bytes, width);
}

/* Little-endian, up to eight bytes. */
static ALWAYS_INLINE uint64_t cursor_uint(struct cursor *in, size_t width)
{
    static const uint64_t masks[] = {0,          0xFF,         0xFFFF,         0xFFFFFF,
                                     0xFFFFFFFF, 0xFFFFFFFFFF, 0xFFFFFFFFFFFF, 0xFFFFFFFFFFFFFF,
                                     UINT64_MAX};
    return cursor_word(in, width) & masks[width];
}

/* Little-endian two's complement, one to eight bytes. */
static ALWAYS_INLINE int64_t cursor_int(struct cursor *in, size_t width)
{
    size_t spare_bits = (64 - 8 * width) % 64;
    return (int64_t)(cursor_word(in, width) << spare_bits) >> spare_bits;
}

static ALWAYS_INLINE uint64_t cursor_big_endian(struct cursor *in, size_t width)
{
    return width ? __builtin_bswap64(cursor_word(in, width)) >> (64 - 8 * width) % 64 : 0;
}

/* The MySQL protocol's length-encoded integer. */
static inline uint64_t cursor_packed(struct cursor *in)
{
    uint64_t first = cursor_uint(in, 1);
    if (first < 251)
        return first;
    if (first == 251 || first == 255)
        cursor_fail(in);
    return cursor_uint(in, first == 252 ? 2 : first == 253 ? 3 : 8);
}

static inline bool bit_is_set(const uint8_t *bitmap, size_t index)
{
    return bitmap[index / 8] >> (index % 8) & 1;
}
