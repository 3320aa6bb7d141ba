/* numeral.h: a decimal number of any size, exactly, however it was spelt. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/base/buffer.h"

/* 0.DIGITS times ten to the power `point`. Zero has no digits, and is not negative. */
struct numeral {
    char digits[96]; /* no zeros at either end */
    int count, point;
    bool negative;
};

/* The whole text must be such as -12.50 or 1e-7. Also false if it has too many digits. */
bool numeral_parse(struct numeral *numeral, const char *text, size_t length);
/* Appends it with no exponent, and no more zeros than it needs. */
void numeral_add(struct buffer *out, const struct numeral *numeral);
/* Like strcmp. */
int numeral_compare(const struct numeral *a, const struct numeral *b);

/* The digits that it needs after the point. */
static inline int numeral_scale(const struct numeral *numeral)
{
    return numeral->count > numeral->point ? numeral->count - numeral->point : 0;
}
