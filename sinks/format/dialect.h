/* dialect.h: what the formats canal and maxwell share: plans, times and the choice of a partition.
 */
#pragma once

#include "sinks/format/format.h"

struct dialect_plan {
    struct json_plan *row;
    struct buffer before, after; /* the parts of a message that depend only on the table */
};

extern const struct attachment_type dialect_plan_attachment;

/* Attaches a plan with only `row` set to the table. `choose` fills in each column's writer. */
struct dialect_plan *dialect_plan_make(const struct encoder *encoder, struct table *table,
                                       void (*choose)(const struct column *column,
                                                      struct json_writer *writer));

/* A writer for a DATETIME or a TIMESTAMP, as MySQL prints them. */
char *dialect_put_moment(char *end, const struct json_writer *writer, const struct value *value);
