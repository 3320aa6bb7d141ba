/* startup.h: the quick checks before a run, and the choice between starting and resuming. */
#pragma once

#include "cdc/pipeline/pipeline.h"
#include "cli/capture.h"

/* Connects the source, opens the pipeline's state and sink, and queues a first batch that records
 * the job. A new job touches neither until the source has passed its checks. */
bool startup(struct capture *capture, struct pipeline *pipeline, struct error *err);
