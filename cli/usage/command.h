/* command.h: a row of the table of commands, and what a command is given. */
#pragma once

#include <stdio.h>

#include "cdc/job/settings.h"

struct invocation {
    const struct command *command;
    struct job job;
    cJSON *document; /* for convert: the job as JSON */
    bool json, help;
    struct map options; /* the command's own, each to its value; "" if it takes none */
};

/* Without a placeholder, it takes no value. One in lower case lists the values. */
struct option {
    const char *name, *placeholder, *help;
};

struct command {
    const char *name, *summary;
    enum scope scope;
    bool reports;             /* takes --json */
    bool takes_document;      /* in place of the job */
    const struct option *own; /* NULL, or ending with a NULL name */
    int (*run)(struct invocation *invocation);
};
