/* cast.h: reads text as a number or a date, without rounding it. */
#pragma once

#include "common/config/transforms.h"
#include "common/model/column.h"

/* Gives the column the type that a cast yields. Not for a cast to text. */
void cast_make_column(struct column *column, const struct transform *transform);

/* Sets the value, or for a decimal appends to `digits`. Gives the reason if that fails, and
 * otherwise NULL. */
const char *cast_text(const struct column *column, const struct buffer *text, struct value *value,
                      struct buffer *digits);
