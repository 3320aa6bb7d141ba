/* soundness.h: checks decoded values. A value is *unsound* if no server should store it and no
 * format can carry it, such as a NaN or a 14th month. So is a label whose spelling is not known. */
#pragma once

#include <math.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/base/word.h"
#include "common/model/column.h"

bool vector_is_sound(const struct value *vector);
bool uses_garbled_label(const struct column *column, const struct value *value);

static ALWAYS_INLINE bool civil_is_sound(const struct value *value)
{
    const struct civil *civil = &value->civil;
    return civil->year <= 9999 && civil->month <= 12 && civil->day <= 31 && civil->hour < 24 &&
           civil->minute < 60 && civil->second < 60 && value->micros < 1000000;
}

/* An ALTER that shortens a TEXT can cut a character in two. */
static inline bool must_be_utf8(const struct column *column)
{
    return column->form == FORM_TEXT && column->charset->kind == CHARSET_UTF8;
}

/* A short text is most often ASCII, which is told without a call. */
static ALWAYS_INLINE bool utf8_is_sound(const struct value *value)
{
    return (value->length <= 2 * SIMD_BYTES && is_ascii(value->bytes, value->length)) ||
           is_utf8_text(value->bytes, value->length);
}

/* For a string of any form. */
static ALWAYS_INLINE bool text_is_sound(const struct column *column, const struct value *value)
{
    return !must_be_utf8(column) || utf8_is_sound(value);
}

/* `form` is the column's. A caller that knows it passes a constant, so that the switch compiles
 * away. */
static ALWAYS_INLINE bool value_is_sound(enum value_form form, const struct column *column,
                                         const struct value *value)
{
    const int64_t time_limit = INT64_C(839) * 3600 * 1000000;
    switch (form) {
    case FORM_FLOAT:
        return isfinite(value->single);
    case FORM_DOUBLE:
        return isfinite(value->real);
    case FORM_TIME:
        return value->integer > -time_limit && value->integer < time_limit;
    case FORM_DATE:
    case FORM_DATETIME:
    case FORM_TIMESTAMP:
        return civil_is_sound(value);
    case FORM_ENUM:
        return value->natural <= column->label_count &&
               !(column->has_garbled_labels && uses_garbled_label(column, value));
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

/* Says what is wrong with a value that is not sound. Returns false. */
bool value_refuse(const struct column *column, const struct value *value, struct error *err);
