/* layouts.h: keeps each part of a tabular format to one table, and to one set of columns. */
#pragma once

#include "sinks/file/output.h"

/* Fails if the table's columns cannot be written. `other` is another table that goes to the same
 * file and must have the same columns, or NULL. */
bool layout_validate(struct encoder *encoder, struct table *table, struct table *other,
                     struct error *err);
/* Whether the change needs a new part. */
bool layout_is_outgrown(const struct output *output, const struct change *change);
/* Lays an empty part out for the table. */
bool layout_begin(struct output *output, struct table *table, struct error *err);
/* Whether the output is another table's change log. It then has no rows of this table, and a `t`
 * there would empty the other. */
bool layout_is_of_other_table(const struct output *output, const struct table *table);
/* Gives the output a layout that suits the change, in a new part if need be. It is left without one
 * only by a truncate of a table whose columns it has never known. */
bool layout_prepare(struct output *output, const struct change *change, struct error *err);
