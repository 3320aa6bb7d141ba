/* dry_run.h: does what a run would, short of changing anything, and reports all that it finds. */
#pragma once

#include "common/base/findings.h"
#include "common/base/json.h"
#include "common/config/job.h"

struct dry_run {
    struct findings findings;
    cJSON *plan;        /* an array of {table, to, rowsEstimated, splits, channels} */
    size_t table_count; /* which the plan may lack, if no reader could connect */
};

/* It takes over the log meanwhile, whose lines become findings. */
struct dry_run dry_run_job(struct job *job);
void dry_run_free(struct dry_run *result);
