/* replay.h: reads the rows of dirty records again, as they are at a boundary.
 *
 * The tail is first played up to that boundary, so a replayed row is newer than every change before
 * it and older than every change after it. */
#pragma once

#include "cdc/capture/capture.h"

/* Replays the dirty records that are marked for it. One whose row cannot be read is left as it
 * is. */
bool replay_run(struct capture *capture, struct error *err);
