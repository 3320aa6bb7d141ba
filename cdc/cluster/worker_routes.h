/* worker_routes.h: what a worker's --listen serves: all its jobs at once, and each below
 * /jobs/NAME/. */
#pragma once

#include <pthread.h>

#include "cdc/cluster/worker_status.h"
#include "cdc/monitor/web/server.h"

/* Passes the worker's status to the HTTP thread, so that the worker never waits for a request. */
struct status_cache {
    pthread_mutex_t mutex;
    struct worker_status *latest; /* NULL once the server has taken it */
    struct worker_status *shown;
};

/* Takes the status over. The first call must come before the server starts. */
void status_cache_put(struct status_cache *status_cache, struct worker_status *worker_status);
void status_cache_free(struct status_cache *status_cache);
/* A handler for web_start, whose context is the status cache. */
struct reply status_cache_reply(void *status_cache, const char *path);
