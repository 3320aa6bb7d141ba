/* request_server.h: picks up the calls that commands with --group post on the control topic.
 *
 * A call is {id, command, job, options, json}. The job's worker answers with numbered parts of
 * {call, worker, number, out, log}, of which the last has the exit code. Every worker answers a
 * status without a job. The caller repeats itself until a part comes, so a call finds a job that is
 * on the move. */
#pragma once

#include "cli/usage/command.h"
#include "cli/worker/supervisor.h"

/* Set the first two members, and zero the rest. */
struct request_server {
    struct supervisor *supervisor;
    const struct command *commands;
    struct map calls; /* by id */
};

/* Takes a struct desk. */
void request_server_hear(void *request_server, const struct note *note);
/* Call it often. */
void request_server_tend(struct request_server *request_server);
void request_server_free(struct request_server *request_server);
