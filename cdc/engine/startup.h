/* startup.h: readies the state, the source and the sink for an attempt, as its start plan says. */
#pragma once

#include "cdc/capture/capture.h"
#include "cdc/engine/session.h"

enum startup_result {
    STARTUP_READY,
    STARTUP_RESTART, /* a request that cannot be met was dropped, or a load must begin again */
    STARTUP_FAILED,
};

/* Connects the source, opens the pipeline's state and sink unless they are open, and queues a first
 * batch that records the job and applies any requests. A new job touches neither its state nor its
 * sink until the source has passed its checks, unless its state may be in the sink. */
enum startup_result startup(struct session *session, struct pipeline_attempt *attempt,
                            struct capture *capture, struct error *err);
