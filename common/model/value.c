#include "common/model/value.h"

#include <math.h>

#include "common/base/cursor.h"
#include "common/base/number.h"
#include "common/model/table.h"

bool value_equal(enum value_form form, const struct value *a, const struct value *b)
{
    if (a->state != VALUE_PRESENT || b->state != VALUE_PRESENT)
        return a->state == b->state;
    switch (form) {
    case FORM_DECIMAL:
    case FORM_TEXT:
    case FORM_BYTES:
    case FORM_JSON:
    case FORM_GEOMETRY:
    case FORM_VECTOR:
        return a->length == b->length && memcmp(a->bytes, b->bytes, a->length) == 0;
    case FORM_DATE:
    case FORM_DATETIME:
    case FORM_TIMESTAMP:
        return a->micros == b->micros && a->civil.year == b->civil.year &&
               a->civil.month == b->civil.month && a->civil.day == b->civil.day &&
               a->civil.hour == b->civil.hour && a->civil.minute == b->civil.minute &&
               a->civil.second == b->civil.second;
    case FORM_FLOAT:
        return a->single == b->single && signbit(a->single) == signbit(b->single);
    default:
        return a->natural == b->natural;
    }
}

float vector_element(const struct value *vector, size_t index)
{
    struct cursor in = cursor_over(vector->bytes + index * sizeof(float), sizeof(float));
    float element;
    memcpy(&element, &(uint32_t){(uint32_t)cursor_uint(&in, sizeof element)}, sizeof element);
    return element;
}

struct civil civil_from_epoch(uint64_t seconds)
{
    /* Counting from 1 March of the year 0 puts each leap day at the end of its cycle. */
    uint32_t days = (uint32_t)(seconds / 86400) + 719468, time = (uint32_t)(seconds % 86400);
    uint32_t century = (4 * days + 3) / 146097, in_century = (4 * days + 3) % 146097 | 3;
    uint32_t year = 100 * century + in_century / 1461, in_year = in_century % 1461 / 4;
    uint32_t month = (5 * in_year + 2) / 153;
    return (struct civil){
        .year = (uint16_t)(year + (month >= 10)),
        .month = (uint8_t)(month >= 10 ? month - 9 : month + 3),
        .day = (uint8_t)(in_year - (153 * month + 2) / 5 + 1),
        .hour = (uint8_t)(time / 3600),
        .minute = (uint8_t)(time / 60 % 60),
        .second = (uint8_t)(time % 60),
    };
}

bool civil_exists(struct civil civil)
{
    static const uint8_t days[] = {0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool is_leap = civil.year % 4 == 0 && (civil.year % 100 || civil.year % 400 == 0);
    return civil.year && civil.day && civil.month < sizeof days &&
           civil.day <= days[civil.month] + (civil.month == 2 && is_leap);
}

int64_t civil_to_epoch(struct civil civil)
{
    return civil_to_days(&civil) * INT64_C(86400) + civil_second_of_day(&civil);
}

static ALWAYS_INLINE char *put_field(char *out, char before, unsigned value)
{
    *out = before;
    return put_two_digits(out + 1, value);
}

static ALWAYS_INLINE char *put_fraction(char *out, uint32_t micros, unsigned scale)
{
    if (!scale)
        return out;
    *out++ = '.';
    put_digits(out, micros, 6);
    return out + scale;
}

static ALWAYS_INLINE char *put_day(char *out, const struct civil *date)
{
    out = put_two_digits(put_two_digits(out, date->year / 100U), date->year % 100U);
    return put_field(put_field(out, '-', date->month), '-', date->day);
}

char *put_date(char *out, struct civil date)
{
    return put_day(out, &date);
}

char *put_datetime(char *out, const struct value *value, char separator, unsigned scale)
{
    out = put_field(put_day(out, &value->civil), separator, value->civil.hour);
    out = put_field(put_field(out, ':', value->civil.minute), ':', value->civil.second);
    return put_fraction(out, value->micros, scale);
}

char *put_time(char *out, int64_t micros, unsigned scale)
{
    if (micros < 0) {
        *out++ = '-';
        micros = -micros;
    }
    unsigned seconds = (unsigned)(micros / 1000000), hours = seconds / 3600;
    out = put_digits(out, hours, hours < 100 ? 2 : count_digits(hours));
    out = put_field(put_field(out, ':', seconds / 60 % 60), ':', seconds % 60);
    return put_fraction(out, (uint32_t)(micros % 1000000), scale);
}
