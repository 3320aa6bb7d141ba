/* rename.h: repeats the source's renames in the target. Where a name is taken, or other tables'
 * rows still need the old one, the values move instead. */
#pragma once

#include "sinks/database/segment.h"
#include "sinks/database/warehouse.h"

bool rename_table(struct warehouse *house, struct segment *segment, const struct table *old,
                  struct target *target, struct error *err);
/* `scope` is a WHERE clause for the table's own rows, or empty. */
bool rename_columns(struct warehouse *house, struct segment *segment, struct target *target,
                    const struct change *change, const char *scope, struct error *err);

/* Gives a column that the source has dropped a spare name. */
bool rename_aside(struct warehouse *house, struct target *target, const struct slot *slot,
                  struct error *err);
