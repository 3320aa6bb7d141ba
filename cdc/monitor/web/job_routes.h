/* job_routes.h: what --listen serves of one job.
 *
 * It reads the state directory as `status` does, so no request can make the pipeline wait. */
#pragma once

#include "cdc/monitor/monitor.h"
#include "cdc/monitor/report.h"
#include "cdc/monitor/web/server.h"

enum route_path {
    ROUTE_PAGE,
    ROUTE_HEALTH,
    ROUTE_READINESS,
    ROUTE_HISTORY,
    ROUTE_STATUS, /* the rest need more of a report than its live stats */
    ROUTE_METRICS
};

/* In the order of the enum, and ending with NULL. */
extern const char *const route_paths[];

struct reply report_reply(const struct report *report, enum route_path route);

/* The job that this process runs. */
struct own_job {
    const struct job *job;
    const struct gauges *gauges;
    struct monitor *monitor;
};

/* A handler for web_start, whose context is a struct own_job. */
struct reply own_job_reply(void *own_job, const char *path);
