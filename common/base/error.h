/* error.h: the origin of an error picks its kind, callers add context, and one place acts. */
#pragma once

#include <stdbool.h>

#include "common/base/memory.h"

enum error_kind {
    ERROR_FATAL,         /* the job cannot go on */
    ERROR_TRANSIENT,     /* a lost connection or the like: running again may succeed */
    ERROR_SETUP,         /* the job file, a grant or a server setting must change first */
    ERROR_OTHER_JOB,     /* the state is not this job's, and must be left as it is */
    ERROR_CANCELLED,     /* work was abandoned because a stop was asked for */
    ERROR_SINK_CLOSED,   /* whoever read the output has gone */
    ERROR_DIRTY,         /* one record is at fault, and the others can go on */
    ERROR_LIMIT,         /* there are too many of those */
    ERROR_MUST_CATCH_UP, /* the tail cannot pass this event while any table is deferred */
};

struct error {
    enum error_kind kind;
    bool is_placed;         /* the message says where in its input the fault lies */
    const char *dirty_kind; /* of a dirty error: a constant word for its cause */
    char message[1024];
};

/* Both format like printf and return false. Wrapping adds a prefix and keeps the kind. */
bool error_format(struct error *err, enum error_kind kind, const char *format, ...)
    PRINTF_LIKE(3, 4);
bool error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* The analyser does not follow variadic calls, so these show it that the result is false. */
static inline bool error_always(bool ignored)
{
    (void)ignored;
    return false;
}
#define error_set(...) error_always(error_format(__VA_ARGS__))
#define error_dirty(err, kind, ...)                                                                \
    error_always((error_format(err, ERROR_DIRTY, __VA_ARGS__), (err)->dirty_kind = (kind)))
#define error_wrap(...) error_always(error_prefix(__VA_ARGS__))
