/* deferral.h: lets the tables that are whole keep flowing while others are scanned.
 *
 * A scan's rows are as of its boundary, so later changes to its tables have to wait for it. Those
 * tables are deferred there, with a resume offset of their own, and the tail goes on without them.
 * After the scan, or after a crash, that stretch of the binlog is read again for them alone. */
#pragma once

#include "cdc/capture/capture.h"

/* Whether anyone is waiting for changes to a whole table. */
bool deferral_is_useful(const struct capture *capture);
/* Parks the table at the source's resume offset. */
void deferral_add(struct capture *capture, struct table_state *table_state, struct batch *batch);
/* Brings any deferred tables up to the source's resume offset. */
bool deferral_catch_up(struct capture *capture, struct error *err);

void deferral_restore(struct capture *capture, const struct map *records);
/* For when that stretch can no longer be read: their copies start again. */
void deferral_abandon(struct capture *capture, struct batch *batch);
