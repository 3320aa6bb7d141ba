/* child.h: one of the user's commands, run without a shell and under a time limit.
 *
 * It has a process group of its own, which ends with it if it is cut off. Its output goes to
 * standard error, since standard output may carry events: as it is, or as lines of a JSON log. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "cdc/tasks/relay.h"
#include "common/base/error.h"

struct child {
    pid_t pid;
    int64_t began_ms, timeout_s;
    int64_t kill_due_ms; /* 0 until it is told to end */
    bool has_timed_out;
    struct relay relay;

    /* Once it has ended. */
    int exit_code;     /* -1 if it has none */
    char failure[256]; /* empty for a success */
};

/* Gives this process's environment, without the variables that describe a task to its command. */
struct strings child_environment(void);
/* Adds the variable TAILRACE_`name`. A value that is too long to pass on is left empty. */
void child_add_variable(struct strings *environment, const char *name, const char *value);

/* `name` must outlive the child, and `input` may be NULL. A command that cannot start counts as
 * ended, with a failure. */
void child_start(struct child *child, const char *name, const struct strings *command,
                 const struct strings *environment, const char *input, int64_t timeout_s);
/* Enforces the time limit without waiting. True once the command has ended. */
bool child_poll(struct child *child);
/* Ends the command with SIGTERM, and some seconds later with SIGKILL. */
void child_cut_off(struct child *child);
