/* help.h: the help texts, made from the tables of commands and settings. */
#pragma once

#include "cli/commands.h"

/* The commands end with a NULL name. */
void help_program(const struct command *commands, FILE *out);
void help_command(const struct command *command, FILE *out);
