/* round.h: one boundary, and the scan of what is not yet copied as of it. */
#pragma once

#include "cdc/capture/capture.h"
#include "common/mysql/catalog.h"

/* `listed` is the table to lock, or NULL for all those that have a read view. */
bool round_run(struct capture *capture, const struct map *listing, const struct listed *listed,
               struct error *err);
