/* arguments.h: reads a command's job file and options. Options win, wherever they stand. */
#pragma once

#include "cli/usage/command.h"

/* The arguments end with NULL. With --help among them, nothing else is read. */
bool arguments_read(const struct command *command, char **arguments, struct invocation *invocation,
                    struct error *err);

/* A whole job, from its file and from texts such as KEY=VALUE. It is still to be resolved. */
bool arguments_load_job(const char *path, const struct strings *overrides, struct job *job,
                        struct error *err);

bool command_takes(const struct command *command, const struct setting *setting);
