/* number.h: integers to and from decimal text, without printf or the locale.
 *
 * Each put_ function writes at `out`, adds no terminator, and returns the new end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { NUMBER_MAX_CHARS = 20 };

extern const char digit_pairs[200];
extern const uint64_t powers_of_ten[20];

static inline char *put_two_digits(char *out, unsigned value)
{
    memcpy(out, &digit_pairs[2 * (size_t)value], 2);
    return out + 2;
}

/* Exactly `width` digits, filled with zeros. The value must fit. */
static inline char *put_digits(char *out, uint64_t value, unsigned width)
{
    unsigned left = width;
    for (; left >= 2; value /= 100) {
        left -= 2;
        put_two_digits(out + left, (unsigned)(value % 100));
    }
    if (left)
        *out = (char)('0' + value);
    return out + width;
}

static inline unsigned count_digits(uint64_t value)
{
    /* 1233 / 4096 is close to log10(2), so the guess is right or one too few. */
    unsigned guess = (unsigned)(64 - __builtin_clzll(value | 1)) * 1233 >> 12;
    return guess + ((value | 1) >= powers_of_ten[guess]);
}

static inline char *put_unsigned(char *out, uint64_t value)
{
    return put_digits(out, value, count_digits(value));
}

static inline char *put_signed(char *out, int64_t value)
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
