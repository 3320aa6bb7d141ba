#include "cdc/route/cast.h"

#include <errno.h>

#include "common/base/numeral.h"
#include "common/config/scalars.h"
#include "common/model/plain.h"

void cast_make_column(struct column *column, const struct transform *transform)
{
    enum { MICRO_DIGITS = 6 };
    static const char *const types[] = {[CAST_INTEGER] = "bigint",
                                        [CAST_DOUBLE] = "double",
                                        [CAST_DATE] = "date",
                                        [CAST_DATETIME] = "datetime",
                                        [CAST_DECIMAL] = "decimal"};
    if (transform->variant == CAST_DECIMAL) {
        column->length = (uint32_t)transform->length;
        column->scale = (uint8_t)transform->start;
    } else if (transform->variant == CAST_DATETIME) {
        column->scale = MICRO_DIGITS;
    }
    column_set_type(column, types[transform->variant]);
}

static const char *cast_moment(const struct column *column, const char *text, struct value *value)
{
    if (!plain_parse_moment(text, value) || !civil_exists(value->civil))
        return "it is no date";
    const struct civil *at = &value->civil;
    return column->form == FORM_DATE && (at->hour || at->minute || at->second || value->micros)
               ? "it would lose its time of day"
               : NULL;
}

static const char *cast_exact(const struct column *column, const struct numeral *number,
                              struct value *value, struct buffer *digits)
{
    enum { INTEGER_DIGITS = 19 };
    int scale = numeral_scale(number);
    if (scale > column->scale)
        return "it would be rounded";
    int most = column->form == FORM_SIGNED ? INTEGER_DIGITS : (int)column->length - column->scale;
    if (number->count && number->point > most)
        return "it is out of range";
    numeral_add(digits, number);
    for (int place = scale; place < column->scale; place++)
        buffer_add_text(digits, place ? "0" : ".0");
    if (column->form == FORM_DECIMAL)
        return NULL;
    errno = 0;
    *value = (struct value){.integer = strtoll(buffer_text(digits), NULL, 10)};
    return errno ? "it is out of range" : NULL;
}

const char *cast_text(const struct column *column, const struct buffer *text, struct value *value,
                      struct buffer *digits)
{
    const char *bare = strlen(text->data) == text->length ? trim(text->data) : "";
    if (column->form >= FORM_DATE)
        return cast_moment(column, bare, value);
    struct numeral number;
    if (!numeral_parse(&number, bare, strlen(bare)))
        return "it is no number";
    if (column->form != FORM_DOUBLE)
        return cast_exact(column, &number, value, digits);
    *value = (struct value){.real = strtod(bare, NULL)};
    return __builtin_isfinite(value->real) && (value->real != 0 || !number.count)
               ? NULL
               : "it is out of range";
}
