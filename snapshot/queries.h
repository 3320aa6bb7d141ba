/* queries.h: the source of a job of queries. It needs only the right to run them.
 *
 * Each query, and each part of one that is split, sees the server as of its own start. Nothing is
 * recorded from which to resume. */
#pragma once

#include "common/config/job.h"
#include "common/mysql/source.h"

/* Has the server prepare each, and adds it to the table registry and the listing as a table. */
bool queries_describe(const struct job *job, struct source *source, struct map *listing,
                      struct error *err);
/* Queues their rows. A failure cancels the source. */
bool queries_run(const struct job *job, struct source *source, struct error *err);
