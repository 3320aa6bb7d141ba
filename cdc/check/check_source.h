/* check_source.h: the source's part of a dry run. It takes no lock, and changes nothing. */
#pragma once

#include "cdc/capture/capture.h"
#include "cdc/capture/table_plan.h"

/* Checks the server's settings, the user's grants, the binlog, and that the saved position is in
 * it. */
void check_server(struct capture *capture, const struct map *records, struct findings *findings);
/* Fills the listing and the table registry, and chooses the lock. False if the tables cannot be
 * listed. */
bool check_selection(struct capture *capture, struct map *listing, struct findings *findings);
/* Runs the table's real query and its first split on a reader's connection. Returns the number of
 * chunks that its copy would have. */
uint64_t check_table(struct capture *capture, struct connection *read_connection,
                     const struct planned_table *planned, const struct listed *listed,
                     struct findings *findings);
