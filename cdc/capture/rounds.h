/* rounds.h: copies whatever of the table registry is not yet copied.
 *
 * A round takes a boundary, plays the binlog up to it for the ranges that are already copied, and
 * scans the rest as of that boundary. A first snapshot, a resumed one, a table added to the job
 * and a table that DDL got to first are all this one mechanism. */
#pragma once

#include "cdc/capture/capture.h"

bool rounds_run(struct capture *capture, struct error *err);
