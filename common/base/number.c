#include "common/base/number.h"

const char digit_pairs[200] = "00010203040506070809101112131415161718192021222324"
                              "25262728293031323334353637383940414243444546474849"
                              "50515253545556575859606162636465666768697071727374"
                              "75767778798081828384858687888990919293949596979899";

const uint64_t powers_of_ten[20] = {
    1U,
    10U,
    100U,
    1000U,
    10000U,
    100000U,
    1000000U,
    10000000U,
    100000000U,
    1000000000U,
    10000000000U,
    100000000000U,
    1000000000000U,
    10000000000000U,
    100000000000000U,
    1000000000000000U,
    10000000000000000U,
    100000000000000000U,
    1000000000000000000U,
    10000000000000000000U,
};

char *put_long_number(char *out, uint64_t value)
{
    uint64_t upper = value / EIGHT_DIGITS;
    if (upper < EIGHT_DIGITS)
        out = put_up_to_eight(out, (uint32_t)upper);
    else
        out = put_digits(put_up_to_eight(out, (uint32_t)(upper / EIGHT_DIGITS)),
                         upper % EIGHT_DIGITS, 8);
    return put_digits(out, value % EIGHT_DIGITS, 8);
}

bool parse_unsigned(const char *text, uint64_t *value)
{
    if (!text || !*text)
        return false;
    uint64_t sum = 0;
    for (; *text; text++) {
        if (*text < '0' || *text > '9' || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, *text - '0', &sum))
            return false;
    }
    *value = sum;
    return true;
}

struct grouped group_digits(uint64_t value)
{
    struct grouped grouped = {{0}};
    char *out = grouped.text;
    for (unsigned left = count_digits(value); left--;) {
        *out++ = (char)('0' + value / powers_of_ten[left] % 10);
        if (left && left % 3 == 0)
            *out++ = ',';
    }
    return grouped;
}
