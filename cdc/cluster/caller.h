/* caller.h: has a command run by the worker that has its job. request_server.h is the other end. */
#pragma once

#include "cdc/cluster/control_topic.h"

/* A command as it was given with --group. Everything is borrowed. */
struct remote_command {
    const char *name, *group;
    const char *file, *folder;       /* a job file, or a folder of them; either may be NULL */
    struct job *job;                 /* what the file and the options say of the job */
    const struct strings *overrides; /* as KEY=VALUE */
    const struct map *options;       /* the command's own */
    bool json;
};

/* All zeros is closed. */
struct caller {
    struct remote_command command;
    const char *job; /* NULL for the whole group */
    struct cancel *cancel;
    struct control_topic control;
};

/* Close it even after a failure. */
bool caller_open(struct caller *caller, struct remote_command command, struct error *err);
void caller_close(struct caller *caller);

/* Appends what the command has printed, and logs what it has logged. */
bool caller_ask(struct caller *caller, struct buffer *out, int *code, struct error *err);
/* Adds a line of JSON for each worker, oldest first. */
bool caller_group_status(struct caller *caller, struct strings *lines, struct error *err);
