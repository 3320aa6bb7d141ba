/* process.h: starts a program, without a shell.
 *
 * The child has default signal handling and no descriptors but its three standard streams. */
#pragma once

#include <sys/types.h>

#include "common/base/memory.h"

struct process_options {
    const struct strings *command; /* the program, found through PATH, and its arguments */
    const struct strings *environment;
    int input, output, errors; /* descriptors; an input of -1 is /dev/null */
    bool has_own_group;        /* so that it can be signalled together with its descendants */
    int blocked_signal;        /* or 0 */
};

/* Returns the errno, or 0. */
int process_spawn(const struct process_options *options, pid_t *pid);
