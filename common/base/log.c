#include "common/base/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/escape.h"
#include "common/base/terminal.h"
#include "common/base/text.h"

#define ERASE_LINE "\r\033[K"

const char *const log_level_names[] = {"debug", "info", "warning", "error", NULL};
const char *const log_format_names[] = {"text", "json", NULL};

static enum log_level least_level = LOG_INFO;
static enum log_format line_format;
static bool has_colour;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char status_line[256];

static void (*diversion)(void *context, enum log_level level, const char *text);
static void *diversion_context;

void log_configure(enum log_level least, enum log_format format)
{
    least_level = least;
    line_format = format;
    has_colour = terminal_has_colour(STDERR_FILENO);
}

void log_divert(void (*take)(void *context, enum log_level level, const char *text), void *context)
{
    pthread_mutex_lock(&mutex);
    diversion = take;
    diversion_context = context;
    pthread_mutex_unlock(&mutex);
}

static void print_json(const char *stamp, enum log_level level, const char *job, const char *text)
{
    struct buffer rest = {0};
    if (*job) {
        buffer_add_text(&rest, "\"job\":");
        add_json_string(&rest, job);
        buffer_add_char(&rest, ',');
    }
    buffer_add_text(&rest, "\"message\":");
    add_json_string(&rest, text);
    fprintf(stderr, "{\"time\":\"%s\",\"level\":\"%s\",%s}\n", stamp, log_level_names[level],
            buffer_text(&rest));
    buffer_free(&rest);
}

static void print_text(const char *stamp, enum log_level level, const char *job, const char *text)
{
    static const char *const colours[] = {COLOUR_DIM, COLOUR_GREEN, COLOUR_YELLOW, COLOUR_RED};
    fprintf(stderr, "%s%s %s%s:%s %s%s%s%s\n%s", status_line[0] ? ERASE_LINE : "", stamp,
            has_colour ? colours[level] : "", log_level_names[level], has_colour ? COLOUR_OFF : "",
            *job ? "[" : "", job, *job ? "] " : "", text, status_line);
}

void log_for_job(const char *job, enum log_level level, const char *format, ...)
{
    if (level == LOG_DEBUG && least_level > LOG_DEBUG)
        return;
    char text[2048], name[128];
    snprintf(name, sizeof name, "%s", job ? job : "");
    text_make_printable(name);
    text_make_valid(name);
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    text_make_printable(text);
    text_make_valid(text);

    struct clock_text stamp = clock_text(clock_wall_ms());
    pthread_mutex_lock(&mutex);
    if (diversion && level > LOG_DEBUG)
        diversion(diversion_context, level, text);
    else if (level >= least_level)
        (line_format == LOG_AS_JSON ? print_json : print_text)(stamp.text, level, name, text);
    pthread_mutex_unlock(&mutex);
}

bool log_is_json(void)
{
    return line_format == LOG_AS_JSON;
}

bool log_has_status_line(void)
{
    return line_format == LOG_AS_TEXT && least_level <= LOG_INFO &&
           terminal_can_redraw(STDERR_FILENO);
}

void log_status_line(const char *text)
{
    pthread_mutex_lock(&mutex);
    if (text[0] || status_line[0])
        fprintf(stderr, ERASE_LINE "%s", text);
    snprintf(status_line, sizeof status_line, "%s", text);
    pthread_mutex_unlock(&mutex);
}
