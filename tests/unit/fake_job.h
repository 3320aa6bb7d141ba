/* fake_job.h: runs the real pipeline between a fake source and a fake sink.
 *
 * The source's binlog has the events 1, 2, 3 and so on. Each is an insert of its number, every
 * third into d.audit and the others into d.orders, and a resume offset is the number of
 * events before it. A test begins an attempt, queues batches, and then runs the pipeline. */
#pragma once

#include "cdc/freeze/freeze_request.h"
#include "cdc/pipeline/pipeline.h"
#include "tests/unit/fake_sink.h"

struct fake_job {
    struct job job;
    struct fake_sink sink;
    struct pipeline pipeline;
    struct pipeline_attempt attempt;
    struct cancel *stop;
    struct strings environment;
    struct table *orders, *audit;
    int64_t queued;      /* the last event that the source has read */
    bool stays_open;     /* the source does not end until the pipeline cancels it */
    bool stops_at_error; /* the user stops the job once its status shows an error */
    bool was_cancelled;  /* a source that stays open has been */
    struct error err;    /* of the last run */
};

void fake_job_init(struct fake_job *fake, enum fake_kind kind);
void fake_job_free(struct fake_job *fake);

/* Starts an attempt from what was saved. */
void fake_job_begin(struct fake_job *fake);
/* Both apply to d.audit, as a request at the start of the attempt does. */
void fake_job_freeze(struct fake_job *fake);
void fake_job_thaw(struct fake_job *fake);
/* Queues a batch of the next events, which the test may still change. */
struct batch *fake_job_queue(struct fake_job *fake, size_t count);
/* Queues the copied row 100 of a table without a key, or the row 101, which ends its copy. */
void fake_job_queue_copied_row(struct fake_job *fake, bool is_last);
/* Runs the pipeline, and ends the attempt. */
struct pipeline_result fake_job_run(struct fake_job *fake);
/* Forgets all that only the process knows. */
void fake_job_restart_process(struct fake_job *fake);

/* These read the last checkpoint, from the sink if that holds the state. */
void fake_job_load(struct fake_job *fake, struct map *records);
int64_t fake_job_saved_position(struct fake_job *fake);
struct status fake_job_saved_status(struct fake_job *fake);
size_t fake_job_count_dirty_records(struct fake_job *fake);

static inline bool is_audit_event(int64_t event)
{
    return event % 3 == 0;
}
