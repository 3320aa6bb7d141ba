/* recent_changes.h: reads a stretch of the binlog as a job would, for a command that only looks. */
#pragma once

#include "cdc/route/routed_batch.h"
#include "common/config/job.h"

/* From the start of a transaction to the present end. */
bool recent_changes_read(const struct job *job, const struct position *since,
                         void (*take)(void *context, const struct routed_batch *routed),
                         void *context, struct error *err);
