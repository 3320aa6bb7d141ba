/* help.h: the help, the manual page, the completion script and the JSON Schema, which are all made
 * from the tables of commands and settings. `commands` ends with a NULL name. */
#pragma once

#include "cli/usage/command.h"

#define TAGLINE "copies MySQL tables, then follows the binlog from that exact point"

/* Takes a term, such as "--state DIR", and what it means. */
typedef void entry_writer(FILE *out, const char *term, const char *text);

void describe_setting(const struct setting *setting, entry_writer *write, FILE *out);
/* Describes the command's options that are not settings. */
void describe_own_options(const struct command *command, entry_writer *write, FILE *out);
void describe_common_options(entry_writer *write, FILE *out);

void help_command(const struct command *command, FILE *out);
void help_program(const struct command *commands, FILE *out);

void manual_write(const struct command *commands, FILE *out);
void completion_write(const struct command *commands, FILE *out);
void schema_write(const struct command *commands, FILE *out);
