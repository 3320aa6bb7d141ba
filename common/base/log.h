/* log.h: lines on standard error, and one status line below them on a terminal. Thread-safe. */
#pragma once

#include <stdbool.h>

#include "common/base/memory.h"

enum log_level { LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERROR };
enum log_format { LOG_AS_TEXT, LOG_AS_JSON };

/* In the order of their enums, and ending with NULL. */
extern const char *const log_level_names[], *const log_format_names[];

/* Until then, lines are text from LOG_INFO up. Call it before any thread starts. */
void log_configure(enum log_level least, enum log_format format);

/* `job` names one of a worker's, or is NULL. */
void log_for_job(const char *job, enum log_level level, const char *format, ...) PRINTF_LIKE(3, 4);

#define log_line(...) log_for_job(NULL, __VA_ARGS__)
#define log_debug(...) log_line(LOG_DEBUG, __VA_ARGS__)
#define log_info(...) log_line(LOG_INFO, __VA_ARGS__)
#define log_warning(...) log_line(LOG_WARNING, __VA_ARGS__)
#define log_error(...) log_line(LOG_ERROR, __VA_ARGS__)

/* Sends every later line, except for debugging ones, to a function in place of standard error. NULL
 * ends that. */
void log_divert(void (*take)(void *context, enum log_level level, const char *text), void *context);

bool log_is_json(void);
bool log_has_status_line(void);
/* Redraws it in place; "" removes it. */
void log_status_line(const char *text);
