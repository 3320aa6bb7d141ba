/* fields.h: decodes a row of MySQL's binary protocol into values. No I/O.
 *
 * The client libraries can do this too, at three times the cost. */
#pragma once

#include "common/base/cursor.h"
#include "common/base/error.h"
#include "common/model/table.h"
#include "common/mysql/client.h"

/* One column of a result. */
struct field {
    const struct column *column;
    size_t number; /* the column's index in the table */
    bool is_key;
    uint8_t width; /* in bytes, if it is sent as a number */
};

/* Fails if the server is going to send the column as another kind of value. */
bool field_plan(struct field *field, enum enum_field_types sent_as, struct error *err);

/* Sets these fields' values in `row`. They point into `in`, which is the packet after its first
 * byte. */
bool fields_read(const struct field *fields, size_t count, struct cursor in, struct value *row,
                 bool *has_unsound, struct error *err);
