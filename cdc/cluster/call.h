/* call.h: carries out one call that a worker has accepted, and posts its answer.
 *
 * The worker answers `status` itself. For any other command it runs tailrace as a child, on the
 * job's state directory, and posts the child's output, log and exit code. */
#pragma once

#include "cdc/cluster/request_server.h"

struct call {
    cJSON *json; /* NULL once answered; the call is then kept only to ignore repeats */
    int64_t time_ms, began_ms;
    uint64_t barrier;
    pid_t pid; /* or 0 */
    int output, log;
};

struct call *call_new(const struct control_message *message, uint64_t barrier);
void call_free(void *call); /* which kills its process */

/* Answers the call, or starts the process that will. */
void call_begin(struct request_server *request_server, struct call *call);
/* For a call that has a process: answers once that has ended, or has exceeded a limit. */
void call_poll(struct request_server *request_server, struct call *call);
