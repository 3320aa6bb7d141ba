/* replay.h: reads a stretch of the binlog as a job would, for a command that only looks. */
#pragma once

#include "cdc/job/job.h"
#include "cdc/model/batch.h"

/* From the start of a transaction to the present end. The batches are routed. */
bool replay_since(const struct job *job, const struct position *since,
                  void (*take)(void *context, struct batch *batch), void *context,
                  struct error *err);
