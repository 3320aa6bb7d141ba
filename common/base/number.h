/* number.h: integers to and from decimal text, without printf or the locale.
 *
 * Each put_ function writes at `out`, adds no terminator, and returns the new end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/base/word.h"

/* The room that put_unsigned and put_signed need, however few digits they leave. */
enum { NUMBER_MAX_CHARS = 20 };

enum { EIGHT_DIGITS = 100000000 };

extern const char digit_pairs[200];
extern const uint64_t powers_of_ten[20];

static inline char *put_two_digits(char *out, unsigned value)
{
    memcpy(out, &digit_pairs[2 * (size_t)value], 2);
    return out + 2;
}

/* A number below 100,000,000 as a word of digit values. Each step halves every group at once. */
static ALWAYS_INLINE uint64_t spread_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & UINT64_C(0x0000007F0000007F);
    uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = pairs * 103 >> 10 & UINT64_C(0x000F000F000F000F);
    return tens | (pairs - 10 * tens) << 8;
}

/* Exactly `width` digits, from one to eight, filled with zeros. Needs room for eight. */
static ALWAYS_INLINE char *put_digits(char *out, uint32_t value, unsigned width)
{
    word_store(out, (spread_digits(value) | EACH_BYTE('0')) >> 8 * (8 - width));
    return out + width;
}

static inline unsigned count_digits(uint64_t value)
{
    /* 1233 / 4096 is close to log10(2), so the guess is right or one too few. */
    unsigned guess = (unsigned)(64 - __builtin_clzll(value | 1)) * 1233 >> 12;
    return guess + ((value | 1) >= powers_of_ten[guess]);
}

static ALWAYS_INLINE char *put_up_to_eight(char *out, uint32_t value)
{
    uint64_t digits = spread_digits(value);
    unsigned zeros = (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    word_store(out, (digits | EACH_BYTE('0')) >> 8 * zeros);
    return out + 8 - zeros;
}

/* For 100,000,000 and more. */
char *put_long_number(char *out, uint64_t value);

static ALWAYS_INLINE char *put_unsigned(char *out, uint64_t value)
{
    if (value < 10) {
        *out = (char)('0' + value);
        return out + 1;
    }
    return value < EIGHT_DIGITS ? put_up_to_eight(out, (uint32_t)value)
                                : put_long_number(out, value);
}

static ALWAYS_INLINE char *put_signed(char *out, int64_t value)
{
    *out = '-';
    return put_unsigned(out + (value < 0), value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

/* The whole text must be digits, and fit. NULL is no number. */
bool parse_unsigned(const char *text, uint64_t *value);

/* 1234567 as "1,234,567", for people. */
struct grouped {
    char text[28];
};
struct grouped group_digits(uint64_t value);
