/* pool_view.h: a job's pools as a command sees them, beside a job that may be running. */
#pragma once

#include "cdc/freeze/freeze_request.h"
#include "cdc/freeze/hold_store.h"
#include "cdc/tasks/task_store.h"
#include "common/config/job.h"
#include "common/state/state_view.h"

/* All zeros is closed. */
struct pool_view {
    struct state_view state_view;
    struct pools pools; /* those whose tasks are all released count as closed */
    struct hold_store hold_store;
    struct task_store task_store;
    struct table_registry registry;
    struct strings tasks;
    struct freeze_context context;
    uint64_t number; /* from --pool, or 0 */
    size_t queued;   /* requests that the job has yet to apply */
};

/* With `applies_queued`, the view shows the pools as the queued requests will leave them. Close it
 * even after a failure. */
bool pool_view_open(struct pool_view *view, const struct job *job, bool applies_queued,
                    struct error *err);
/* Opens a view quickly, without checking the held changes. If the tasks cannot be read, `gap` says
 * why. */
bool pool_view_open_quickly(struct pool_view *view, const struct job *job, struct error *gap,
                            struct error *err);
void pool_view_close(struct pool_view *view);
