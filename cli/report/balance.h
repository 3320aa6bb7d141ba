/* balance.h: shows that what was read adds up, for each table with dirty, held or discarded
 * records. */
#pragma once

#include "cdc/base/map.h"
#include "cdc/base/memory.h"

/* From a map of accounts. It adds no line if there is no such table. */
void balance_describe(const struct map *accounts, struct strings *lines);
