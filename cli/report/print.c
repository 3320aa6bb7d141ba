#include "cli/report/print.h"

#include <stdarg.h>
#include <stdio.h>

#include "cdc/base/text.h"

void print_json(cJSON *json)
{
    char *text = json_finish(json);
    puts(text);
    free(text);
}

void print_json_indented(const cJSON *json, FILE *out)
{
    char *text = cJSON_Print(json);
    bool begins_line = true;
    for (const char *c = text; *c; c++) {
        fputs(*c != '\t' ? (char[]){*c, '\0'} : begins_line ? "  " : " ", out);
        begins_line = *c == '\n' || (begins_line && *c == '\t');
    }
    fputc('\n', out);
    free(text);
}

void print_line(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    va_end(arguments);
    text_make_printable(text);
    puts(text);
    free(text);
}
