#include "common/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/base/text.h"

/* Goes through a copy, because an argument may be the message being replaced. */
static void store(struct error *err, const char *text)
{
    size_t length = utf8_prefix(text, sizeof err->message - 1);
    memcpy(err->message, text, length);
    err->message[length] = '\0';
}

bool error_format(struct error *err, enum error_kind kind, const char *format, ...)
{
    char text[2 * sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    err->kind = kind;
    err->is_placed = false;
    store(err, text);
    return false;
}

bool error_prefix(struct error *err, const char *format, ...)
{
    char prefix[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(prefix, sizeof prefix, format, args);
    va_end(args);
    return error_format(err, err->kind, "%s: %s", prefix, err->message);
}
