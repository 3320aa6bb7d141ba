/* rebuild.h: makes a table again with another layout.
 *
 * The server cannot change a table's sorting key, nor the name or the type of a column in it. So it
 * copies the table's rows into a new one, and the two trade names at one instant. */
#pragma once

#include "sinks/clickhouse/layout.h"

/* The job must have made the table, and no rows may be waiting. If rows that were different would
 * be one under the new order, it changes nothing, and clears *is_done. */
bool ch_rebuild(struct ch_sink *ch, struct ch_target *target, const struct ch_layout *layout,
                bool *is_done, struct error *err);
