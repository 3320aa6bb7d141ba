/* pipeline.h: moves batches from the queue to the sink, and saves the job's progress.
 *
 * Invariant: the state is committed only after the sink has made every change before it durable.
 * A sink that holds the state commits both at once. Otherwise a crash can repeat changes, unless
 * the sink takes them back, but cannot lose one. */
#pragma once

#include "cdc/freeze/freezer.h"
#include "cdc/pipeline/pace.h"
#include "cdc/pipeline/quality.h"
#include "cdc/route/router.h"
#include "common/base/cancel.h"
#include "common/config/job.h"
#include "common/model/queue.h"
#include "common/model/sink.h"
#include "common/state/state.h"
#include "common/state/status.h"

struct pipeline {
    const struct job *job;
    struct queue *queue;
    struct sink *sink;
    struct state *state;
    struct side_replication *replication; /* or NULL */
    struct cancel *cancel;
    struct router *router;
    struct quality quality;
    struct freezer freezer;
    struct pace pace;
    struct gauges gauges;

    /* Called several times a second with the status of what has been written. */
    void (*observe)(void *observer, const struct status *status,
                    const struct resume_offset *resume_offset);
    void *observer;

    /* As of the last commit. */
    struct status status;
    struct resume_offset resume_offset;
    uint64_t sequence;

    /* How the last run ended. */
    bool is_settled;  /* all that was written is committed, so the sink can be used again */
    bool has_request; /* it stopped to have one applied, or since other tables are now frozen */
};

/* Runs until the queue is closed and empty, then commits. After a failure, or soon after a stop or
 * a request, it cancels the source and drops what is still queued. */
bool pipeline_run(struct pipeline *pipeline, struct error *err);
void pipeline_close_sink(struct pipeline *pipeline);
/* Logs and sends a guard's alert, which it takes over. */
void pipeline_alert(struct pipeline *pipeline, cJSON *alert);
