/* request_server.h: accepts the calls that commands with --group post on the control topic.
 *
 * A call is {id, command, job, options, json}. The job's worker answers with numbered parts of
 * {call, worker, number, out, log}, of which the last has the exit code. Every worker answers a
 * status without a job. The caller repeats its call until it is answered, so the call reaches a job
 * that is moving between workers. A worker passes a read barrier before it acts on a call. */
#pragma once

#include "cdc/cluster/supervisor.h"
#include "cdc/monitor/report.h"

/* What the request server needs from cli/, which knows the commands and their output. */
struct request_handlers {
    /* Appends the arguments that a call stands for, and says whether its command reads the job's
     * settings. False if the command or one of its options may not be called. */
    bool (*build_command)(const cJSON *call, struct strings *words, bool *needs_settings);
    void (*draw_status)(const struct report *report, bool has_colour, struct buffer *out);
};

struct request_server {
    struct supervisor *supervisor;
    struct request_handlers handlers;
    struct map calls; /* by id */
};

/* A handler for member_receive, whose context is the request server. */
void request_server_handle(void *request_server, const struct control_message *message);
/* Starts and finishes calls. Call it at every tick. */
void request_server_poll(struct request_server *request_server);
void request_server_free(struct request_server *request_server);
