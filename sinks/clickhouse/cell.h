/* cell.h: a source's value in the bytes of a ClickHouse type.
 *
 * The server takes any bytes, and clips or wraps what is out of range without an error. So every
 * range is checked here, and a value that would not read back as itself makes its row dirty. */
#pragma once

#include "sinks/clickhouse/zone.h"

/* A source's column, and the type that its values are written as. */
struct ch_pairing {
    const struct column *column;
    const struct ch_type *type;
    const struct ch_zone *zone; /* in which a DATETIME is to show as itself; NULL for UTC */
    int64_t first_s, last_s;    /* of a date's type, since 1970 */
    bool has_instants;          /* its values are in UTC, rather than local times */
    bool zero_dates_as_null;
    bool keeps_spelling; /* a text may become a number only if that prints as the text */
};

/* Whether any values of the column can be written as that type. */
bool ch_can_convert(const struct column *column, const struct ch_type *type);
/* The pairing borrows the column and the type. */
struct ch_pairing ch_pairing_of(const struct job *job, const struct ch_features *features,
                                const struct column *column, const struct ch_type *type);
/* Whether the pairing needs its `zone`. */
bool ch_pairing_has_local_times(const struct ch_pairing *pairing);

/* Appends the value as the format RowBinary has it, without any flag for NULL. For NULL it sets
 * *is_null and appends the type's default. The value must not be absent. `scratch` is for texts. */
bool ch_cell_add(const struct ch_pairing *pairing, const struct value *value, struct buffer *out,
                 bool *is_null, struct buffer *scratch, struct error *err);
void ch_cell_add_default(const struct ch_type *type, struct buffer *out);

/* Appends a cell that is not NULL as a text for people. Different cells have different texts. */
void ch_cell_print(const struct ch_type *type, const struct ch_cell *cell, struct buffer *out);
