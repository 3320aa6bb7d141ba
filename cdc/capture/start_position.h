/* start_position.h: sets where in this server's binlog a run starts.
 *
 * Whatever changes the saved position adds its records to the batch, and its `t` events too. */
#pragma once

#include "cdc/capture/capture.h"

/* Fails unless the server is the one in the records, or has taken over from it by GTID. */
bool start_position_check_source(struct capture *capture, const struct map *records,
                                 struct error *err);

/* For a job without a position. */
bool start_position_begin(struct capture *capture, struct batch *batch, struct error *err);
/* The next two are for one with a position, whose table registry has been restored. */

/* *has_gap is set if the changes up to now are lost, and every table has to be copied again. */
bool start_position_resume(struct capture *capture, const struct map *records, struct batch *batch,
                           bool *has_gap, struct error *err);
/* Fails as a setup error, having changed nothing, if there is no such place. */
bool start_position_move(struct capture *capture, const struct map *records, const char *to,
                         struct batch *batch, struct error *err);
