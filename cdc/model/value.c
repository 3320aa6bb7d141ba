#include "cdc/model/value.h"

#include <math.h>

#include "cdc/base/cursor.h"
#include "cdc/base/number.h"
#include "cdc/base/text.h"
#include "cdc/model/table.h"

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

static bool vector_is_sound(const struct value *vector)
{
    for (size_t i = 0; i < vector->length / sizeof(float); i++)
        if (!isfinite(vector_element(vector, i)))
            return false;
    return vector->length % sizeof(float) == 0;
}

static bool uses_garbled_label(const struct column *column, const struct value *value)
{
    for (size_t i = 0; column->has_garbled_labels && i < column->label_count; i++) {
        bool used =
            column->form == FORM_ENUM ? value->natural == i + 1 : i < 64 && value->natural >> i & 1;
        if (used && column->labels[i].state == LABEL_GARBLED)
            return true;
    }
    return false;
}

/* An ALTER that shortens a TEXT can cut a character in two. */
bool text_is_sound(const struct column *column, const struct value *value)
{
    return column->form != FORM_TEXT || column->charset->kind != CHARSET_UTF8 ||
           is_utf8_text(value->bytes, value->length);
}

bool value_refuse(const struct column *column, const struct value *value, struct error *err)
{
    if (uses_garbled_label(column, value))
        return error_set(err, ERROR_FATAL,
                         "column %s holds a label that the server's catalog cannot spell. Run the "
                         "job again, which looks it up afresh; on MySQL 5.7, the CREATE TEMPORARY "
                         "TABLES privilege on the database makes that certain",
                         column->name);
    return error_set(err, ERROR_FATAL,
                     "column %s holds what is not a valid %s. Mend that row, or leave the table "
                     "out with --exclude",
                     column->name, column->type_name);
}

bool value_is_sound(const struct column *column, const struct value *value)
{
    static const int64_t time_limit = INT64_C(839) * 3600 * 1000000;
    const struct civil *civil = &value->civil;
    switch (column->form) {
    case FORM_FLOAT:
        return isfinite(value->single);
    case FORM_DOUBLE:
        return isfinite(value->real);
    case FORM_TIME:
        return value->integer > -time_limit && value->integer < time_limit;
    case FORM_DATE:
    case FORM_DATETIME:
    case FORM_TIMESTAMP:
        return civil->year <= 9999 && civil->month <= 12 && civil->day <= 31 && civil->hour < 24 &&
               civil->minute < 60 && civil->second < 60 && value->micros < 1000000;
    case FORM_ENUM:
        return value->natural <= column->label_count && !uses_garbled_label(column, value);
    case FORM_SET:
        return (column->label_count >= 64 || value->natural >> column->label_count == 0) &&
               !uses_garbled_label(column, value);
    case FORM_TEXT:
        return text_is_sound(column, value);
    case FORM_JSON:
        return is_utf8_text(value->bytes, value->length);
    case FORM_VECTOR:
        return vector_is_sound(value);
    case FORM_GEOMETRY:
        return value->length == 0 || value->length >= 4;
    default:
        return true;
    }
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

void value_set_decimal(struct value *value, char *text, size_t length, bool negative)
{
    const char *end = text + length;
    while (end - text > 1 && text[0] == '0' && text[1] != '.')
        text++;
    if (negative)
        *--text = '-';
    value->bytes = (const uint8_t *)text;
    value->length = (uint32_t)(end - text);
}

static char *put_field(char *out, char before, unsigned value)
{
    *out = before;
    return put_two_digits(out + 1, value);
}

static char *put_fraction(char *out, uint32_t micros, unsigned scale)
{
    if (!scale)
        return out;
    *out++ = '.';
    put_digits(out, micros, 6);
    return out + scale;
}

char *put_date(char *out, struct civil date)
{
    return put_field(put_field(put_digits(out, date.year, 4), '-', date.month), '-', date.day);
}

char *put_datetime(char *out, const struct value *value, char separator, unsigned scale)
{
    out = put_field(put_date(out, value->civil), separator, value->civil.hour);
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
