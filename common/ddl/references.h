/* references.h: applies DDL to a definition's foreign keys, as the server does. */
#pragma once

#include "common/ddl/alteration.h"

/* Gives `table`, whose columns and engine are already altered, its foreign keys. `new_names` has
 * each old column's new name, or NULL if it is dropped. */
void references_alter(struct table *table, const struct alteration *alteration,
                      const struct table *old, const char *const *new_names);

/* Renames the keys whose names the server made from the table's, which was `old_name`. */
void references_follow_own_rename(struct table *table, const char *old_name);

/* These two change a child's keys after DDL on a table that they may reference. Each gives the
 * child's new definition, or NULL if that stays as it is. */
struct table *references_follow_rename(const struct table *child, const char *old_db,
                                       const char *old_name, const char *db, const char *name);
struct table *references_follow_alter(const struct table *child, const char *db, const char *name,
                                      const struct alteration *alteration);
