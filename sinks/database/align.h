/* align.h: makes a target table fit a definition, as far as sink.onSchemaChange allows.
 *
 * DDL commits by itself, so it runs only when all that came before is committed. After a crash the
 * same change comes again, and every step here can tell whether it has been taken. */
#pragma once

#include "sinks/database/target_database.h"
#include "sinks/database/transaction.h"

/* Whether align_table would have anything to do. */
bool align_is_needed(const struct target *target, const struct table *table);
/* Makes the target fit a definition whose history is not known, and creates it if it is missing. */
bool align_table(struct target_database *target_db, struct target *target,
                 const struct table *table, struct error *err);
/* Applies a schema change. Any updates to rows are added to the transaction. */
bool align_change(struct target_database *target_db, struct target_transaction *transaction,
                  const struct change *change, struct error *err);
/* Does the part of align_change that concerns columns and the key, in the given table. */
bool align_columns(struct target_database *target_db, struct target_transaction *transaction,
                   struct target *target, const struct change *change, struct error *err);
/* Makes the changes that had to wait for a new copy: a key that the old rows lacked, and types that
 * their values could not be cast to. */
bool align_after_copy(struct target_database *target_db, struct target *target,
                      const struct table *table, struct error *err);
