/* diagnosis.h: what a report's figures mean, in words. */
#pragma once

#include "cli/report/report.h"

enum bottleneck {
    BOTTLENECK_UNKNOWN,
    BOTTLENECK_NONE,
    BOTTLENECK_SOURCE,
    BOTTLENECK_SINK,
    BOTTLENECK_LIMIT
};

extern const char *const bottleneck_names[];

/* Each of these appends a sentence or two. */
enum bottleneck diagnose_pace(const struct report *report, struct buffer *words);
/* Gives at least how many seconds the server will still keep the position; -1 if that is not known,
 * or has no limit. */
int64_t diagnose_retention(const struct report *report, struct buffer *words);

/* Of a copy that is not done. Its rows can overtake the server's estimate. */
static inline uint64_t percent_done(uint64_t rows, uint64_t expected)
{
    return rows < expected ? rows * 100 / expected : 99;
}

/* Such as "3 h 5 min". */
void add_duration(struct buffer *out, int64_t duration_ms);
