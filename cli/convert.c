/* convert.c: tailrace convert. Prints a job file, with any options, as a tailrace job. */
#include "cli/commands.h"

static void indent_with_spaces(const char *text)
{
    for (bool begins_line = true; *text; text++) {
        fputs(*text != '\t' ? (char[]){*text, '\0'} : begins_line ? "  " : " ", stdout);
        begins_line = *text == '\n' || (begins_line && *text == '\t');
    }
    putchar('\n');
}

int command_convert(struct invocation *invocation)
{
    struct error err;
    char *text = cJSON_Print(invocation->document);
    indent_with_spaces(text);
    free(text);
    return fflush(stdout) == 0 || error_set(&err, ERROR_FATAL, "cannot write to standard output")
               ? EXIT_OK
               : exit_with(&err);
}
