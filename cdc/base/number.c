#include "cdc/base/number.h"

const char digit_pairs[200] = "00010203040506070809101112131415161718192021222324"
                              "25262728293031323334353637383940414243444546474849"
                              "50515253545556575859606162636465666768697071727374"
                              "75767778798081828384858687888990919293949596979899";

const uint64_t powers_of_ten[20] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
    1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
};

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
