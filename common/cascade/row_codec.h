/* row_codec.h: values as compact bytes, for the rows and the keys of the cascade store. No I/O.
 *
 * A value starts with a varint: its state if it is not present, and otherwise its length plus four.
 * Its bytes follow, which for a number or a time are those of one word, without the high zeros. So
 * a value can be skipped without knowing its column, and stays readable if that is widened. */
#pragma once

#include "common/cascade/span.h"
#include "common/model/table.h"

void row_codec_add_value(struct buffer *out, enum value_form form, const struct value *value);
/* The value borrows from the cursor's bytes. */
void row_codec_take_value(struct cursor *in, enum value_form form, struct value *value);

/* These two handle a value for each of the table's columns. */
void row_codec_add_row(struct buffer *out, const struct table *table, const struct value *row);
void row_codec_take_row(struct cursor *in, const struct table *table, struct value *row);

/* Appends a value as part of a key. No part is a prefix of another, and integers, dates and bytes
 * sort as they do on the server, so a copy in key order appends to the store. */
void row_codec_add_key_part(struct buffer *key, enum value_form form, const struct value *value);
