/* rounds.h: copies whatever of the captured tables is not yet copied, in as many rounds as needed.
 *
 * A round takes a boundary, plays the binlog up to it for the ranges that are already copied, and
 * scans the rest as of that boundary. This one mechanism serves a first snapshot, a resumed one, a
 * table that is added to the job, and a table whose scan was cut short by DDL. */
#pragma once

#include "cdc/capture/capture.h"

bool rounds_run(struct capture *capture, struct error *err);
