/* call.h: carries out one call that a worker has taken up, and posts its answer. */
#pragma once

#include "cdc/cluster/request_server.h"

struct call {
    cJSON *json; /* NULL once it is answered, when only its id is of use */
    int64_t time_ms, began_ms;
    uint64_t barrier;
    pid_t pid; /* or 0 */
    int output, log;
};

struct call *call_new(const struct control_message *message, uint64_t barrier);
void call_free(void *call); /* which kills its process */

/* Answers it, or starts the process that will. */
void call_begin(struct request_server *request_server, struct call *call);
/* For one that has a process. */
void call_poll(struct request_server *request_server, struct call *call);
