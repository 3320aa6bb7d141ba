/* cursor.h: reads wire bytes within bounds.
 *
 * After one short read every later read yields nothing, so take a run of fields and test
 * `failed` once before using any. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t length)
{
    return (struct cursor){.next = bytes, .left = length};
}

static inline void cursor_fail(struct cursor *in)
{
    in->failed = true;
    in->left = 0;
}

/* The next `length` bytes; not to be read if the cursor has failed. */
static inline const uint8_t *cursor_bytes(struct cursor *in, uint64_t length)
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
static inline struct cursor cursor_part(struct cursor *in, uint64_t length)
{
    const uint8_t *bytes = cursor_bytes(in, length);
    return (struct cursor){bytes, in->failed ? 0 : length, in->failed};
}

/* Little-endian, up to eight bytes. */
static inline uint64_t cursor_uint(struct cursor *in, size_t width)
{
    const uint8_t *bytes = cursor_bytes(in, width);
    uint64_t value = 0;
    if (in->failed)
        return 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < width; i++)
        value |= (uint64_t)bytes[i] << (8 * i);
    return value;
}

/* Little-endian two's complement, one to eight bytes. */
static inline int64_t cursor_int(struct cursor *in, size_t width)
{
    uint64_t sign = UINT64_C(1) << (8 * width - 1);
    return (int64_t)((cursor_uint(in, width) ^ sign) - sign);
}

static inline uint64_t cursor_big_endian(struct cursor *in, size_t width)
{
    const uint8_t *bytes = cursor_bytes(in, width);
    uint64_t value = 0;
    if (in->failed)
        return 0;
    for (size_t i = 0; i < width; i++)
        value = value << 8 | bytes[i];
    return value;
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
