/* desk.h: picks up the calls that commands with --group post on the board.
 *
 * A call is {id, command, job, options, json}. The job's worker answers with numbered parts of
 * {call, worker, number, out, log}, of which the last has the exit code. Every worker answers a
 * status without a job. The caller repeats itself until a part comes, so a call finds a job that is
 * on the move. */
#pragma once

#include "cli/usage/command.h"
#include "cli/worker/crew.h"

/* Set the first two members, and zero the rest. */
struct desk {
    struct crew *crew;
    const struct command *commands;
    struct map calls; /* by id */
};

/* Takes a struct desk. */
void desk_hear(void *desk, const struct note *note);
/* Call it often. */
void desk_tend(struct desk *desk);
void desk_free(struct desk *desk);
