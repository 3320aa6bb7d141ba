/* commands.h: the program's commands, and what they share. */
#pragma once

#include <stdio.h>

#include "cdc/job/settings.h"

enum { EXIT_OK, EXIT_FAILED, EXIT_USAGE, EXIT_SIGNAL = 128 };

struct invocation {
    struct job job;
    bool json, help;
    const char *operand; /* the value of the command's own option, or NULL */
};

struct command {
    const char *name, *summary;
    enum scope scope;
    bool reports; /* takes --json */
    struct {
        const char *option, *placeholder, *help; /* without a placeholder, it takes no value */
    } own;
    int (*run)(struct invocation *invocation);
};

int command_run(struct invocation *invocation);
int command_check(struct invocation *invocation);
int command_verify(struct invocation *invocation);
int command_status(struct invocation *invocation);
int command_position(struct invocation *invocation);
int command_resnapshot(struct invocation *invocation);
int command_reset(struct invocation *invocation);

/* Logs the error, and gives the exit code for its kind. */
int exit_with(const struct error *err);
