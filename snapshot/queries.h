/* queries.h: the source of a job that runs the user's queries. It needs no binlog and no lock.
 *
 * A query with a split column is cut into *parts* by ranges of that column, and the channels take
 * parts from one list. Each part sees the server as of its own start. Nothing is recorded from
 * which to resume. */
#pragma once

#include "common/config/job.h"
#include "common/mysql/source.h"

/* Has the server prepare each query, and adds its result's definition to the table registry and the
 * listing, as if it were a table. */
bool queries_describe(const struct job *job, struct source *source, struct map *listing,
                      struct error *err);
/* Runs the queries and queues their rows. A failure cancels the source. */
bool queries_run(const struct job *job, struct source *source, struct error *err);
