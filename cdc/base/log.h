/* log.h: lines on standard error, and one status line below them on a terminal. Thread-safe. */
#pragma once

#include "cdc/base/memory.h"

enum log_level { LOG_INFO, LOG_WARNING, LOG_ERROR };

void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_info(...) log_line(LOG_INFO, __VA_ARGS__)
#define log_warning(...) log_line(LOG_WARNING, __VA_ARGS__)
#define log_error(...) log_line(LOG_ERROR, __VA_ARGS__)

/* Has a function take every later line in place of standard error; NULL ends that. */
void log_divert(void (*take)(void *context, enum log_level level, const char *text), void *context);

/* Redraws the status line in place; "" removes it. Only for use on a terminal. */
void log_status_line(const char *text);
