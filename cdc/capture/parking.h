/* parking.h: lets the tables that are whole keep flowing while others are scanned.
 *
 * A scan's rows are as of its boundary, so later changes to its tables have to wait for it. Those
 * tables are parked there, with a bookmark of their own, and the tail goes on without them. After
 * the scan, or after a crash, that stretch of the binlog is read again for them alone. */
#pragma once

#include "cdc/capture/capture.h"

/* Whether anyone is waiting for changes to a whole table. */
bool parking_is_useful(const struct capture *capture);
/* Parks the table at the source's bookmark. */
void parking_add(struct capture *capture, struct tracked *tracked, struct batch *batch);
/* Brings any parked tables up to the source's bookmark. */
bool parking_catch_up(struct capture *capture, struct error *err);

void parking_restore(struct capture *capture, const struct map *records);
/* For when that stretch can no longer be read: their copies start again. */
void parking_abandon(struct capture *capture, struct batch *batch);
