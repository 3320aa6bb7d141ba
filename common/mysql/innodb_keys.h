/* innodb_keys.h: reads a table's foreign keys from InnoDB's own dictionary.
 *
 * That needs PROCESS, and no privilege on the table. So it shows which tables can cascade into one
 * whose definition the user may not read. The keys have no columns. */
#pragma once

#include "common/mysql/source.h"

/* Leaves *is_known false if the user may not ask, or a name is not spelt there as it is in SQL. */
bool innodb_keys_read(struct source *source, const char *db, const char *name,
                      struct foreign_keys *keys, bool *is_known, struct error *err);
