#include "binlog/decode/packed.h"

enum { GROUP_DIGITS = 9 };

static const uint8_t bytes_for[GROUP_DIGITS + 1] = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};

unsigned decimal_bytes(unsigned precision, unsigned scale)
{
    unsigned whole = precision - scale;
    return (whole / GROUP_DIGITS + scale / GROUP_DIGITS) * bytes_for[GROUP_DIGITS] +
           bytes_for[whole % GROUP_DIGITS] + bytes_for[scale % GROUP_DIGITS];
}

struct decimal_reader {
    struct cursor in;
    uint32_t invert; /* a negative number has all its bits flipped */
    uint32_t sign;   /* the top bit of the first byte, until that has been read */
};

/* Of one to nine digits. */
static ALWAYS_INLINE uint32_t read_group(struct decimal_reader *reader, unsigned digits)
{
    unsigned spare_bits = 32 - 8 * bytes_for[digits];
    uint64_t group = cursor_big_endian(&reader->in, bytes_for[digits]) ^
                     (reader->invert ^ reader->sign) >> spare_bits;
    reader->sign = 0;
    if (group < powers_of_ten[digits])
        return (uint32_t)group;
    cursor_fail(&reader->in);
    return 0;
}

static ALWAYS_INLINE char *put_group(char *out, uint32_t group)
{
    *out = (char)('0' + group / EIGHT_DIGITS);
    return put_digits(out + 1, group % EIGHT_DIGITS, 8);
}

size_t unpack_decimal(const uint8_t *bytes, size_t length, unsigned precision, unsigned scale,
                      char *text)
{
    if (!length || !precision || scale > precision)
        return 0;
    bool negative = !(*bytes & 0x80);
    struct decimal_reader reader = {cursor_over(bytes, length), negative ? UINT32_MAX : 0,
                                    UINT32_C(1) << 31};
    *text = '-';
    char *out = text + negative;
    unsigned groups = (precision - scale) / GROUP_DIGITS, odd = (precision - scale) % GROUP_DIGITS;
    uint32_t first = odd ? read_group(&reader, odd) : 0;
    for (; groups && !first; groups--)
        first = read_group(&reader, GROUP_DIGITS);
    out = put_unsigned(out, first);
    for (; groups; groups--)
        out = put_group(out, read_group(&reader, GROUP_DIGITS));
    if (scale)
        *out++ = '.';
    for (; scale >= GROUP_DIGITS; scale -= GROUP_DIGITS)
        out = put_group(out, read_group(&reader, GROUP_DIGITS));
    if (scale)
        out = put_digits(out, read_group(&reader, scale), scale);
    return reader.in.failed ? 0 : (size_t)(out - text);
}

int64_t micros_from_fields(uint64_t fields)
{
    return (int64_t)((fields >> 12 & 0xFFF) * 3600 + (fields >> 6 & 63) * 60 + (fields & 63)) *
           1000000;
}

/* The fields and the fraction are one signed number, stored with its top bit flipped. */
void unpack_time(struct cursor *in, unsigned scale, struct value *value)
{
    unsigned bits = 8 * fraction_bytes(scale);
    int64_t packed = (int64_t)cursor_big_endian(in, 3 + bits / 8) - (INT64_C(0x800000) << bits);
    uint64_t size = (uint64_t)(packed < 0 ? -packed : packed);
    int64_t micros = micros_from_fields(size >> bits) +
                     fraction_to_micros(size & ((UINT64_C(1) << bits) - 1), scale);
    value->integer = packed < 0 ? -micros : micros;
}

unsigned temporal_bytes(enum storage storage, unsigned scale)
{
    switch (storage) {
    case STORAGE_OLD_DATETIME:
        return 8;
    case STORAGE_DATETIME:
        return 5 + fraction_bytes(scale);
    case STORAGE_OLD_TIMESTAMP:
    case STORAGE_TIMESTAMP:
        return 4 + fraction_bytes(scale);
    default:
        return 3 + fraction_bytes(scale);
    }
}

/* Takes the lowest field off a number that packs several. */
static uint8_t take_field(uint64_t *packed, unsigned radix)
{
    uint8_t field = (uint8_t)(*packed % radix);
    *packed /= radix;
    return field;
}

static int64_t unpack_old_time(struct cursor *in, unsigned scale)
{
    static const uint8_t bytes[] = {3, 4, 4, 5, 5, 5, 6};
    static const int64_t zero_micros = INT64_C(839) * 3600 * 1000000;
    if (scale)
        return (int64_t)(cursor_big_endian(in, bytes[scale]) * powers_of_ten[6 - scale]) -
               zero_micros;
    int64_t digits = cursor_int(in, 3);
    return (digits / 10000 * 3600 + digits / 100 % 100 * 60 + digits % 100) * 1000000;
}

/* Without a fraction it is the decimal digits YYYYMMDDhhmmss. */
static void unpack_old_datetime(struct cursor *in, unsigned scale, struct value *value)
{
    static const uint8_t bytes[] = {8, 6, 6, 7, 7, 7, 8};
    uint64_t packed = scale ? cursor_big_endian(in, bytes[scale]) : cursor_uint(in, bytes[0]);
    value->micros = (uint32_t)(packed % powers_of_ten[scale] * powers_of_ten[6 - scale]);
    packed /= powers_of_ten[scale];
    value->civil.second = take_field(&packed, scale ? 60 : 100);
    value->civil.minute = take_field(&packed, scale ? 60 : 100);
    value->civil.hour = take_field(&packed, scale ? 24 : 100);
    value->civil.day = take_field(&packed, scale ? 32 : 100);
    value->civil.month = take_field(&packed, scale ? 13 : 100);
    value->civil.year = packed < UINT16_MAX ? (uint16_t)packed : UINT16_MAX;
}

void unpack_old_temporal(struct cursor *in, enum storage storage, unsigned scale,
                         struct value *value)
{
    if (storage == STORAGE_OLD_TIME) {
        value->integer = unpack_old_time(in, scale);
    } else if (storage == STORAGE_OLD_DATETIME) {
        unpack_old_datetime(in, scale, value);
    } else {
        uint64_t seconds = scale ? cursor_big_endian(in, 4) : cursor_uint(in, 4);
        value->micros =
            (uint32_t)(cursor_big_endian(in, fraction_bytes(scale)) * powers_of_ten[6 - scale]);
        value->civil = seconds || value->micros ? civil_from_epoch(seconds) : (struct civil){0};
    }
}
