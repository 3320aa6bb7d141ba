/* balance.h: shows that what was read adds up, for each table with dirty, held or discarded
 * records. */
#pragma once

#include "common/base/map.h"
#include "common/base/memory.h"

/* From a map of accounts. It adds no line if there is no such table. */
void balance_describe(const struct map *accounts, struct strings *lines);
