/* table_sync.h: at each start, brings the table registry in line with the job's patterns and with
 * the tables that the server has. */
#pragma once

#include "cdc/capture/capture.h"
#include "common/mysql/catalog.h"

/* Loads the table registry that the state records hold. */
bool table_sync_restore(struct capture *capture, const struct map *records, struct batch *batch,
                        struct error *err);
/* Fails if the pattern matches nothing in the listing. */
bool table_sync_check_pattern(const struct source *source, const char *pattern,
                              const struct map *listing, struct error *err);
/* Fails unless each table that the state records have, and the listing lacks, is really gone. Call
 * it before such a table is taken for a dropped one. */
bool table_sync_check_unlisted(struct source *source, const struct map *records,
                               const struct map *listing, struct error *err);
/* Whether one of the patterns matches the table. NULL matches all. */
bool table_sync_names(const struct source *source, const struct strings *patterns,
                      const struct table_state *table_state);
/* Empties the tables that match, and has them copied again. With NULL, all of them: the listing
 * must then be as of the resume offset. */
void table_sync_recopy(struct capture *capture, const struct strings *patterns,
                       const struct map *listing, struct batch *batch);
/* Adds and removes tables. `earlier` has the last run's "tables" and "exclude", or is NULL for a
 * new job. */
bool table_sync_update(struct capture *capture, const struct map *listing, const cJSON *earlier,
                       struct batch *batch, struct error *err);
