/* partition_loss.h: has a database sink delete the rows of dropped or truncated partitions by their
 * bounds (common/model/partitioning.h), so that the table is not stale.
 *
 * Only the routes and the sink can tell whether the bounds select the right rows there. So the tail
 * sends them ahead of the statement, in a `t` event that the guards judge like any loss of rows in
 * bulk, and waits for the answer. The statement is recorded as done only afterwards. */
#pragma once

#include "binlog/effects.h"

/* Comes before schema_prepare, while the tail holds no batch. Sets the context's partition_loss. */
bool partition_loss_offer(struct ddl_context *ddl, struct error *err);

/* Has the server work out those bounds of the new definition that depend on the statement's time
 * zone. One that it cannot becomes unknown. */
bool partition_loss_settle_bounds(const struct ddl_context *ddl, struct error *err);
