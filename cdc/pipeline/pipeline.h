/* pipeline.h: moves batches from the queue to the sink, and saves the job's progress.
 *
 * Invariant: the state is committed only after the sink has made every change before it durable.
 * A crash can therefore repeat changes, unless the sink takes them back, but cannot lose one. */
#pragma once

#include "cdc/base/cancel.h"
#include "cdc/job/job.h"
#include "cdc/model/queue.h"
#include "cdc/model/sink.h"
#include "cdc/state/state.h"
#include "cdc/state/status.h"

struct pipeline {
    struct queue *queue;
    struct sink *sink;
    struct state *state;
    struct cancel *cancel;
    enum on_truncate on_truncate;

    /* Called several times a second with the status of what has been written. */
    void (*observe)(void *observer, const struct status *status, const struct bookmark *bookmark);
    void *observer;

    /* As of the last commit. */
    struct status status;
    struct bookmark bookmark;
};

/* Runs until the queue is closed and empty, then commits. After a failure, or soon after a stop,
 * it cancels the source and drops what is still queued. */
bool pipeline_run(struct pipeline *pipeline, struct error *err);
