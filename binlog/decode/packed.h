/* packed.h: the server's packed forms of decimals and times. No I/O. */
#pragma once

#include "common/base/cursor.h"
#include "common/base/number.h"
#include "common/model/type.h"

/* The room that unpack_decimal needs: a sign, a zero and a point, and some to print digits in. */
#define DECIMAL_TEXT_BYTES(precision) ((size_t)(precision) + 3 + 8)

unsigned decimal_bytes(unsigned precision, unsigned scale);
unsigned temporal_bytes(enum storage storage, unsigned scale);

/* Prints it at `text`, and returns the length; or 0 if the bytes are not of that form. */
size_t unpack_decimal(const uint8_t *bytes, size_t length, unsigned precision, unsigned scale,
                      char *text);

/* The bit fields that rows and binary JSON have in common. */
static ALWAYS_INLINE struct civil civil_from_fields(uint64_t fields)
{
    unsigned months = fields >> 22 & 0x1FFFF;
    return (struct civil){.year = (uint16_t)(months / 13),
                          .month = (uint8_t)(months % 13),
                          .day = fields >> 17 & 31,
                          .hour = fields >> 12 & 31,
                          .minute = fields >> 6 & 63,
                          .second = fields & 63};
}

int64_t micros_from_fields(uint64_t fields);

/* A fraction takes a byte for every two digits. */
static inline unsigned fraction_bytes(unsigned scale)
{
    return (scale + 1) / 2;
}

static inline uint32_t fraction_to_micros(uint64_t fraction, unsigned scale)
{
    return (uint32_t)(fraction * powers_of_ten[6 - 2 * fraction_bytes(scale)]);
}

static ALWAYS_INLINE uint32_t read_fraction(struct cursor *in, unsigned scale)
{
    return fraction_to_micros(cursor_big_endian(in, fraction_bytes(scale)), scale);
}

static ALWAYS_INLINE void unpack_date(struct cursor *in, struct value *value)
{
    uint64_t fields = cursor_uint(in, 3);
    value->civil = (struct civil){
        .year = (uint16_t)(fields >> 9), .month = fields >> 5 & 15, .day = fields & 31};
}

static ALWAYS_INLINE void unpack_datetime(struct cursor *in, unsigned scale, struct value *value)
{
    value->civil = civil_from_fields(cursor_big_endian(in, 5));
    value->micros = read_fraction(in, scale);
}

static ALWAYS_INLINE void unpack_timestamp(struct cursor *in, unsigned scale, struct value *value)
{
    uint64_t seconds = cursor_big_endian(in, 4);
    value->micros = read_fraction(in, scale);
    value->civil = seconds || value->micros ? civil_from_epoch(seconds) : (struct civil){0};
}

void unpack_time(struct cursor *in, unsigned scale, struct value *value);
/* A time, datetime or timestamp as before MySQL 5.6; with a fraction, as in MariaDB 5.3. */
void unpack_old_temporal(struct cursor *in, enum storage storage, unsigned scale,
                         struct value *value);
