/* wide_integer.h: the integers of up to 256 bits that hold ClickHouse's decimals. */
#pragma once

#include "sinks/clickhouse/column_type.h"

/* Appends the number in the text as the integer, boolean or decimal type has it. False if the text
 * is no number, or the type would round or clip it. */
bool wide_integer_add(struct buffer *out, const struct ch_type *type, const char *text,
                      size_t length);
/* Appends the digits of such a value, with all of the type's scale. */
void wide_integer_print(struct buffer *out, const struct ch_type *type, const char *bytes);
