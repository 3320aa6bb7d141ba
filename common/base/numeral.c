#include "common/base/numeral.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

static bool take_sign(const char **next, const char *end)
{
    bool negative = *next < end && **next == '-';
    *next += negative || (*next < end && **next == '+');
    return negative;
}

static bool take_exponent(struct numeral *numeral, const char *next, const char *end)
{
    enum { MOST_DIGITS = 4 };
    bool negative = take_sign(&next, end);
    int exponent = 0;
    if (next == end || end - next > MOST_DIGITS)
        return false;
    for (; next < end && isdigit((uint8_t)*next); next++)
        exponent = 10 * exponent + (*next - '0');
    numeral->point += negative ? -exponent : exponent;
    return next == end;
}

/* `zeros` have come since the last digit that was kept. */
static bool keep_digit(struct numeral *numeral, int zeros, char digit)
{
    if (numeral->count + zeros >= (int)sizeof numeral->digits)
        return false;
    memset(numeral->digits + numeral->count, '0', (size_t)zeros);
    numeral->count += zeros;
    numeral->digits[numeral->count++] = digit;
    return true;
}

static bool take_digits(struct numeral *numeral, const char **next, const char *end)
{
    bool has_digit = false, is_fraction = false;
    for (int zeros = 0; *next < end; ++*next) {
        char c = **next;
        if (c == '.' && !is_fraction) {
            is_fraction = true;
            continue;
        }
        if (!isdigit((uint8_t)c))
            break;
        has_digit = true;
        if (c == '0' && !numeral->count) {
            numeral->point -= is_fraction;
            continue;
        }
        numeral->point += !is_fraction;
        if (c != '0' && !keep_digit(numeral, zeros, c))
            return false;
        zeros = c == '0' ? zeros + 1 : 0;
    }
    return has_digit;
}

bool numeral_parse(struct numeral *numeral, const char *text, size_t length)
{
    enum { LONGEST_TEXT = 1 << 20 };
    const char *end = text + length;
    numeral->count = numeral->point = 0;
    numeral->negative = take_sign(&text, end);
    bool ok = length < LONGEST_TEXT && take_digits(numeral, &text, end) &&
              (text == end || ((*text | ' ') == 'e' && take_exponent(numeral, text + 1, end)));
    if (!numeral->count) {
        numeral->negative = false;
        numeral->point = 0;
    }
    return ok;
}

void numeral_add(struct buffer *out, const struct numeral *numeral)
{
    int end = numeral->count > numeral->point ? numeral->count : numeral->point;
    buffer_add_text(out, numeral->negative ? "-" : "");
    for (int i = numeral->point > 0 ? 0 : numeral->point - 1; i < end; i++) {
        if (i == numeral->point)
            buffer_add_char(out, '.');
        buffer_add(out, i >= 0 && i < numeral->count ? &numeral->digits[i] : "0", 1);
    }
}

static int compare_sizes(const struct numeral *a, const struct numeral *b)
{
    if (!a->count || !b->count)
        return a->count - b->count;
    if (a->point != b->point)
        return a->point - b->point;
    int order = memcmp(a->digits, b->digits, (size_t)(a->count < b->count ? a->count : b->count));
    return order ? order : a->count - b->count;
}

int numeral_compare(const struct numeral *a, const struct numeral *b)
{
    if (a->negative != b->negative)
        return a->negative ? -1 : 1;
    return a->negative ? compare_sizes(b, a) : compare_sizes(a, b);
}
