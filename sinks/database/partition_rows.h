/* partition_rows.h: deletes the rows of the source's dropped or truncated partitions by their
 * bounds (common/model/partitioning.h), if those are certain to select the same rows in the target.
 */
#pragma once

#include "common/model/batch.h"
#include "sinks/database/target_database.h"

/* Says in the origin's partition_rows whether it has. The DELETE commits by itself, which is safe
 * since all earlier changes have committed, and a crash brings the same statement again. */
bool partition_rows_delete(struct target_database *target_db, const struct target *target,
                           const struct change *change, struct error *err);
