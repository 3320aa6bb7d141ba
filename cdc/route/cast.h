/* cast.h: reads text as a number or a date, without rounding it. */
#pragma once

#include "common/config/transforms.h"
#include "common/model/column.h"

/* Sets the type, for any cast but that to text. */
void cast_make_column(struct column *column, const struct transform *transform);

/* Sets the value, or for a decimal appends to `digits`. Gives why it cannot, or NULL. */
const char *cast_text(const struct column *column, const struct buffer *text, struct value *value,
                      struct buffer *digits);
