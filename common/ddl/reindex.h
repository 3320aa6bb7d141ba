/* reindex.h: applies an alteration's indexes, naming and ordering them as the server does. */
#pragma once

#include "common/ddl/alteration.h"

/* `table` already has its new columns. `new_names` has each old column's new name, or NULL if it
 * was dropped. */
bool reindex(struct table *table, const struct alteration *alteration, const struct table *old,
             const char *const *new_names, struct error *err);
