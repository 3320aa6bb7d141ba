/* word.h: eight bytes as one number, with the first byte lowest on any machine. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
/* For the row path, where a call would cost more than the work. */
#define ALWAYS_INLINE inline __attribute__((always_inline))

static inline uint64_t word_load(const void *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

static inline void word_store(void *bytes, uint64_t word)
{
    word = htole64(word);
    memcpy(bytes, &word, sizeof word);
}

static inline uint64_t half_word_load(const void *bytes)
{
    uint32_t half;
    memcpy(&half, bytes, sizeof half);
    return le32toh(half);
}

/* Up to eight bytes, filled with zeros. Loads that overlap do without a loop. */
static inline uint64_t word_load_part(const uint8_t *bytes, size_t length)
{
    if (length >= 4)
        return half_word_load(bytes) | half_word_load(bytes + length - 4) << 8 * (length - 4);
    if (!length)
        return 0;
    size_t middle = length / 2, last = length - 1;
    return bytes[0] | (uint64_t)bytes[middle] << 8 * middle | (uint64_t)bytes[last] << 8 * last;
}
