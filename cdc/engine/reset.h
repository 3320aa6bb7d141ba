/* reset.h: forgets a job's state, in its directory and in a sink that holds it. */
#pragma once

#include "common/config/job.h"

struct reset_request {
    struct job *job;                 /* with only its name, state directory and sink */
    const char *file;                /* that has its other settings; or NULL */
    const struct strings *overrides; /* of that file, as KEY=VALUE */
};

/* Queues a request instead if the job is running, or if only the job can reach its sink. */
bool reset_job(const struct reset_request *reset, struct error *err);
