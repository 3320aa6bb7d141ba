#include "sinks/clickhouse/wide_integer.h"

#include "common/base/numeral.h"

/* The bytes are least first. The last is beyond the widest type, and shows an overflow. */
enum { WIDE_BYTES = 33, MOST_DIGITS = 78 };

static void multiply_add(uint8_t *bytes, size_t count, uint64_t factor, uint64_t carry)
{
    for (size_t i = 0; i < count; i++, carry >>= 8) {
        carry += bytes[i] * factor;
        bytes[i] = (uint8_t)carry;
    }
}

static void negate(uint8_t *bytes)
{
    for (size_t i = 0; i < WIDE_BYTES; i++)
        bytes[i] = (uint8_t)~bytes[i];
    multiply_add(bytes, WIDE_BYTES, 1, 1);
}

static bool fits(const struct ch_type *type, const uint8_t *bytes, bool is_negative)
{
    for (size_t i = type->width; i < WIDE_BYTES; i++)
        if (bytes[i] != (is_negative ? UINT8_MAX : 0))
            return false;
    if (type->kind == CH_BOOL)
        return !is_negative && bytes[0] <= 1;
    return type->is_signed ? (bytes[type->width - 1] > INT8_MAX) == is_negative : !is_negative;
}

bool wide_integer_add(struct buffer *out, const struct ch_type *type, const char *text,
                      size_t length)
{
    enum { STEP_DIGITS = 16 };
    struct numeral numeral;
    if (!numeral_parse(&numeral, text, length) || numeral_scale(&numeral) > (int)type->scale)
        return false;
    int count = numeral.count ? numeral.point + (int)type->scale : 0;
    if (count > (type->kind == CH_DECIMAL ? (int)type->digits : MOST_DIGITS))
        return false;
    uint8_t bytes[WIDE_BYTES] = {0};
    for (int i = 0; i < count;) {
        uint64_t factor = 1, digits = 0;
        for (int step = 0; step < STEP_DIGITS && i < count; step++, i++) {
            factor *= 10;
            digits = 10 * digits + (uint64_t)(i < numeral.count ? numeral.digits[i] - '0' : 0);
        }
        multiply_add(bytes, WIDE_BYTES, factor, digits);
    }
    if (numeral.negative)
        negate(bytes);
    if (!fits(type, bytes, numeral.negative))
        return false;
    buffer_add(out, bytes, type->width);
    return true;
}

/* Divides by ten, and gives the remainder. Sets *is_zero by the quotient. */
static unsigned take_digit(uint8_t *bytes, bool *is_zero)
{
    unsigned rest = 0;
    *is_zero = true;
    for (size_t i = WIDE_BYTES; i--;) {
        rest = rest << 8 | bytes[i];
        bytes[i] = (uint8_t)(rest / 10);
        rest %= 10;
        *is_zero &= !bytes[i];
    }
    return rest;
}

void wide_integer_print(struct buffer *out, const struct ch_type *type, const char *bytes)
{
    bool is_negative = type->is_signed && (uint8_t)bytes[type->width - 1] > INT8_MAX;
    uint8_t size[WIDE_BYTES];
    memset(size, is_negative ? UINT8_MAX : 0, sizeof size);
    memcpy(size, bytes, type->width);
    if (is_negative) {
        negate(size);
        buffer_add_char(out, '-');
    }
    char digits[MOST_DIGITS + 2];
    size_t count = 0;
    for (bool is_zero = false; !is_zero || count <= type->scale;)
        digits[count++] = (char)('0' + take_digit(size, &is_zero));
    while (count--) {
        buffer_add_char(out, digits[count]);
        if (count && count == type->scale)
            buffer_add_char(out, '.');
    }
}
