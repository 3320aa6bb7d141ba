/* digest.h: a row as its key and a hash, the same for a source's row and for its copy in a target.
 */
#pragma once

#include "common/model/batch.h"
#include "sinks/database/target_database.h"

struct digest {
    struct buffer key; /* a JSON object; for a table without one, its first values and the hash */
    uint64_t hash;
};

/* For one target table, and the routed definitions whose rows go there. */
struct digester;

/* Columns that the target lacks are left out. The target must exist, and outlive it. */
struct digester *digester_new(struct target_database *target_db, struct target *target,
                              struct table *const *tables, size_t count);
void digester_free(struct digester *digester); /* takes NULL */

/* Comes before digester_row for the rows of these changes, which must be of one table. It has the
 * target print those of their values that only it can, and forgets those of earlier changes. */
bool digester_prepare(struct digester *digester, const struct change *changes, size_t count,
                      struct error *err);
/* The digest is valid until the next call. A value that a partial image lacks counts as NULL. */
const struct digest *digester_row(struct digester *digester, struct table *table,
                                  const struct value *row);
/* Streams every row of the target that is this job's. */
bool digester_scan(struct digester *digester,
                   void (*take)(void *context, const struct digest *digest), void *context,
                   struct error *err);
