/* convert.c: tailrace convert. Prints a job file, with any options, as a tailrace job. */
#include "cli/commands.h"

int command_convert(struct invocation *invocation)
{
    struct error err;
    json_print_indented(invocation->document, stdout);
    return fflush(stdout) == 0 || error_set(&err, ERROR_FATAL, "cannot write to standard output")
               ? EXIT_OK
               : exit_with(&err);
}
