/* convert.c: tailrace convert. Prints a job file, with any options, as a tailrace job. */
#include "cli/commands.h"

int command_convert(struct invocation *invocation)
{
    json_print_indented(invocation->document, stdout);
    return EXIT_OK;
}
