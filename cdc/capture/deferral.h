/* deferral.h: lets the tables that are fully copied keep flowing while others are scanned.
 *
 * A scan's rows are as of its boundary, so later changes to its tables have to wait for it. Those
 * tables are deferred at the boundary, with a resume offset of their own, and the tail goes on
 * without them. After the scan, or after a crash, that stretch of the binlog is read again for them
 * alone. An event that the tail cannot pass meanwhile, such as DDL on a deferred table, fails it
 * with ERROR_MUST_CATCH_UP, which ends the scan early. */
#pragma once

#include "cdc/capture/capture.h"
#include "snapshot/scan.h"

/* Returns whether a continuous job has fully copied tables, whose changes should not wait. */
bool deferral_is_useful(const struct capture *capture);
/* Defers a scan's tables at the source's resume offset. A table that cascades pass through shares
 * its position with its children, so tables that are linked in that way are deferred too. */
void deferral_add(struct capture *capture, const struct scan_target *targets, size_t count,
                  struct batch *batch);
/* Brings any deferred tables up to the source's resume offset. */
bool deferral_catch_up(struct capture *capture, struct error *err);

void deferral_restore(struct capture *capture, const struct map *records);
/* Restarts the copies of the deferred tables, when their stretch of the binlog cannot be read. */
void deferral_abandon(struct capture *capture, struct batch *batch);
