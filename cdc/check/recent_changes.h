/* recent_changes.h: reads and routes the end of the binlog as a job would, but delivers nothing. */
#pragma once

#include "cdc/route/routed_batch.h"
#include "common/config/job.h"

/* Gives `take` each batch from `since`, which starts a transaction, to the binlog's present end. */
bool recent_changes_read(const struct job *job, const struct position *since,
                         void (*take)(void *context, const struct routed_batch *routed),
                         void *context, struct error *err);
