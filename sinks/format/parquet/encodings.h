/* encodings.h: Parquet's encodings of a column's values, and the statistics of those values.
 *
 * Values are as a row group has them (row_group.h): each of `width` bytes, or with a width of 0,
 * each after four bytes of length. */
#pragma once

#include "common/base/word.h"
#include "sinks/format/parquet/schema.h"

static ALWAYS_INLINE size_t plain_size(const char *value, size_t width)
{
    return width ? width : sizeof(uint32_t) + half_word_load(value);
}

static inline unsigned bits_for(uint64_t largest)
{
    return largest ? 64 - (unsigned)__builtin_clzll(largest) : 0;
}

/* Appends numbers of up to 32 bits in the hybrid of run lengths and bit packing. */
void rle_add(struct buffer *out, const uint32_t *numbers, size_t count, unsigned bits);

/* All zeros is ready for use, and it can be built many times. */
struct dictionary {
    struct buffer values; /* each distinct one, in the order of their first use */
    size_t count;
    struct buffer indexes; /* a uint32_t for each value of the column */
    struct buffer slots, offsets;
};

/* Returns false, as early as it can tell, if the column would be no smaller with a dictionary. */
bool dictionary_build(struct dictionary *dictionary, const struct buffer *values, size_t count,
                      size_t width);
void dictionary_free(struct dictionary *dictionary);

enum { LONGEST_BOUND = 64 };

/* The least and the greatest value in the order of their type, or for long strings, bounds. */
struct bounds {
    bool exist;
    struct bound {
        char bytes[LONGEST_BOUND];
        size_t length;
        bool is_exact;
    } min, max;
};

struct bounds bounds_of(const struct parquet_field *field, const struct buffer *values);
