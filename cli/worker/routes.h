/* routes.h: what a worker's --listen serves: all its jobs at once, and each below /jobs/NAME/. */
#pragma once

#include <pthread.h>

#include "cdc/monitor/web/server.h"
#include "cli/worker/portrait.h"

/* Passes portraits to the server's thread, so that the worker never waits for a request. */
struct showcase {
    pthread_mutex_t mutex;
    struct portrait *latest; /* NULL once the server has taken it */
    struct portrait *shown;
};

/* Takes the portrait over. Call it before the server starts. */
void showcase_put(struct showcase *showcase, struct portrait *portrait);
void showcase_free(struct showcase *showcase);
/* Takes a struct showcase. */
struct reply showcase_reply(void *showcase, const char *path);
