/* identity.h: the key values by which a row can be found again, as text that stays valid after its
 * table is altered. */
#pragma once

#include "common/base/arena.h"
#include "common/model/table.h"

/* The row's values for the table's key, and for any other of its columns that is in the key of
 * `routed`. For the caller to free; NULL if the table has no key, or the row lacks it. */
char *identity_of(const struct table *table, const struct table *routed, const struct value *row);

/* A row with only those values. NULL if the table's key is no longer among them. */
const struct value *identity_row(const struct table *table, const char *identity,
                                 struct arena *arena);
