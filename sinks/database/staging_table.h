/* staging_table.h: names and drops the tables that staging.h fills. Their names begin with a hash
 * of the job's identity, so that the job can find its own even when it has lost its notes. */
#pragma once

#include "sinks/database/target_database.h"

/* Gives the entry of the job's staging table with that number, without describing it. */
struct target *staging_table_find(struct target_database *target_db, const char *db,
                                  uint64_t number);
/* Leaves the table described. A user who may not drop it empties it. */
bool staging_table_drop(struct target_database *target_db, struct target *staged,
                        struct error *err);
/* Drops the job's staging tables in every database, but for those whose names are in the map. */
bool staging_table_drop_others(struct target_database *target_db, const struct map *in_use,
                               struct error *err);
