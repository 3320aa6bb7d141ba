/* rounds.h: copies whatever of the captured tables is not yet copied, in as many rounds as needed.
 *
 * A round takes a boundary, plays the binlog up to it for the ranges that are already copied, and
 * scans the rest as of that boundary. This one mechanism serves a first snapshot, a resumed one, a
 * table that is added to the job, a repair, and a table whose scan was cut short by DDL. */
#pragma once

#include "cdc/capture/capture.h"

/* The start of an attempt: settles what the last one left, and then calls rounds_copy. */
bool rounds_run(struct capture *capture, struct error *err);
/* Runs rounds until every table is copied, and no repair is due. */
bool rounds_copy(struct capture *capture, struct error *err);
