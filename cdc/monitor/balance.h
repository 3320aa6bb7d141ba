/* balance.h: shows that what was read adds up, for each table with dirty, held or discarded
 * records. */
#pragma once

#include "common/base/map.h"
#include "common/base/memory.h"

/* Adds a line for each such account, and totals. It adds nothing if there is no such account. */
void balance_describe(const struct map *accounts, struct strings *lines);
