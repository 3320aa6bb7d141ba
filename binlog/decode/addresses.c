#include "binlog/decode/addresses.h"

#include "common/base/escape.h"
#include "common/base/number.h"

enum { GROUPS = 8 };

char *put_uuid(char *out, const uint8_t bytes[16])
{
    for (int i = 0; i < 16; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *out++ = '-';
        out = put_hex_byte(out, bytes[i]);
    }
    return out;
}

char *put_inet4(char *out, const uint8_t bytes[4])
{
    for (int i = 0; i < 4; i++) {
        if (i)
            *out++ = '.';
        out = put_unsigned(out, bytes[i]);
    }
    return out;
}

static unsigned group_at(const uint8_t *bytes, size_t group)
{
    return (unsigned)bytes[2 * group] << 8 | bytes[2 * group + 1];
}

static char *put_group(char *out, const uint8_t *bytes, size_t group)
{
    char digits[4];
    size_t zeros = 0;
    put_hex_byte(put_hex_byte(digits, bytes[2 * group]), bytes[2 * group + 1]);
    while (zeros < 3 && digits[zeros] == '0')
        zeros++;
    return mempcpy(out, digits + zeros, sizeof digits - zeros);
}

/* Unlike inet_ntop, the server shortens even a lone group of zeros. */
char *put_inet6(char *out, const uint8_t bytes[16])
{
    size_t gap = GROUPS, gap_length = 0;
    for (size_t i = 0, run = 0; i < GROUPS; i++) {
        run = group_at(bytes, i) ? 0 : run + 1;
        if (run > gap_length) {
            gap_length = run;
            gap = i + 1 - run;
        }
    }
    bool holds_inet4 =
        gap == 0 && (gap_length == 6 || (gap_length == 5 && group_at(bytes, 5) == 0xFFFF));
    for (size_t i = 0; i < GROUPS; i++) {
        if (i == gap) {
            out = mempcpy(out, "::", i ? 1 : 2);
            i += gap_length - 1;
        } else if (i == 6 && holds_inet4) {
            return put_inet4(out, bytes + 12);
        } else {
            out = put_group(out, bytes, i);
            if (i + 1 < GROUPS)
                *out++ = ':';
        }
    }
    return out;
}
