/* command.h: a row of the table of commands, and what a command is given. */
#pragma once

#include <stdio.h>

#include "common/base/exit_code.h"
#include "common/config/settings.h"

struct invocation {
    const struct command *command;
    struct job job;
    cJSON *document;                   /* for convert: the job as JSON */
    const char *file, *folder, *group; /* each as it is given, or NULL */
    struct strings overrides;          /* from the options, as KEY=VALUE */
    struct buffer tables;              /* those that follow the job file, joined by commas */
    bool json, help;
    struct map options; /* the command's own, each to its value; "" if it takes none */
};

/* An option without a placeholder takes no value. A placeholder in lower case lists the values. */
struct option {
    const char *name, *placeholder, *help;
};

struct command {
    const char *name, *summary;
    enum scope scope;
    bool reports;             /* takes --json */
    bool takes_document;      /* gets its job file as JSON */
    bool takes_folder;        /* of jobs, and the --group that shares them */
    bool takes_tables;        /* after its job file, in place of --tables */
    bool is_remote;           /* takes --group, for the job's worker to run it */
    const struct option *own; /* NULL, or ending with a NULL name */
    int (*run)(struct invocation *invocation);
};

/* Finds one of the command's own options; or NULL. */
const struct option *command_find_option(const struct command *command, const char *name);
/* The command's --group option; or NULL if it takes none. */
const struct option *command_group_option(const struct command *command);
