#include "cdc/base/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "cdc/base/clock.h"
#include "cdc/base/text.h"

#define ERASE_LINE "\r\033[K"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char status_line[256];

static void (*diversion)(void *context, enum log_level level, const char *text);
static void *diversion_context;

void log_divert(void (*take)(void *context, enum log_level level, const char *text), void *context)
{
    pthread_mutex_lock(&mutex);
    diversion = take;
    diversion_context = context;
    pthread_mutex_unlock(&mutex);
}

void log_line(enum log_level level, const char *format, ...)
{
    static const char *const names[] = {"info", "warning", "error"};
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    text_make_printable(text);

    struct clock_text stamp = clock_text(clock_wall_ms());
    pthread_mutex_lock(&mutex);
    if (diversion)
        diversion(diversion_context, level, text);
    else
        fprintf(stderr, "%s%s %s: %s\n%s", status_line[0] ? ERASE_LINE : "", stamp.text,
                names[level], text, status_line);
    pthread_mutex_unlock(&mutex);
}

void log_status_line(const char *text)
{
    pthread_mutex_lock(&mutex);
    if (text[0] || status_line[0])
        fprintf(stderr, ERASE_LINE "%s", text);
    snprintf(status_line, sizeof status_line, "%s", text);
    pthread_mutex_unlock(&mutex);
}
