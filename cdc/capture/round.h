/* round.h: takes one boundary, and scans what is not yet copied as of it.
 *
 * A boundary is a binlog position together with read views, or a table lock, that show the rows
 * exactly as they were at that position. */
#pragma once

#include "cdc/capture/capture.h"
#include "common/mysql/catalog.h"

/* `listed` is a table without a read view, to be copied under its own lock. With NULL, the round
 * copies all the tables that have one. */
bool round_run(struct capture *capture, const struct map *listing, const struct listed *listed,
               struct error *err);
