/* start_position.h: sets where in this server's binlog an attempt starts.
 *
 * On the server that the state names, that is the saved position. On a replica that has taken over,
 * the saved GTIDs are turned into a position. Whatever changes the saved position adds its state
 * records to the batch, along with a `t` for each copy that must start again. */
#pragma once

#include "cdc/capture/capture.h"

/* Fails unless the server is the one in the records, or has taken over from it by GTID. */
bool start_position_check_source(struct capture *capture, const struct map *records,
                                 struct error *err);

/* Starts a job that has no saved position. The two functions after it are for a job that has one,
 * and whose table registry has been restored. */
bool start_position_begin(struct capture *capture, struct batch *batch, struct error *err);

/* *has_gap is set if the changes up to now are lost, and every table has to be copied again. */
bool start_position_resume(struct capture *capture, const struct map *records, struct batch *batch,
                           bool *has_gap, struct error *err);
/* Fails with ERROR_SETUP, having changed nothing, if `to` names no position. */
bool start_position_move(struct capture *capture, const struct map *records, const char *to,
                         struct batch *batch, struct error *err);
