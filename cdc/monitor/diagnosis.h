/* diagnosis.h: what a report's figures mean, in words. */
#pragma once

#include "cdc/monitor/report.h"

enum bottleneck {
    BOTTLENECK_UNKNOWN,
    BOTTLENECK_NONE,
    BOTTLENECK_SOURCE,
    BOTTLENECK_SINK,
    BOTTLENECK_LIMIT
};

extern const char *const bottleneck_names[];

/* Each of these appends a sentence or two. */
enum bottleneck diagnose_bottleneck(const struct report *report, struct buffer *words);
/* Returns a lower bound on the seconds for which the server will still keep the job's position; -1
 * if that is not known, or has no limit. */
int64_t diagnose_retention(const struct report *report, struct buffer *words);
