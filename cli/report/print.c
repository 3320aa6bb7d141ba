#include "cli/report/print.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/text.h"

void print_json(cJSON *json)
{
    char *text = json_finish(json);
    puts(text);
    free(text);
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = string_vprintf(format, arguments);
    va_end(arguments);
    text_make_printable(text);
    puts(text);
    free(text);
}
