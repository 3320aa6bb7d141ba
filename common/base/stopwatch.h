/* stopwatch.h: adds up stretches of time. One thread at a time starts and stops it, and any can
 * read it, even while it runs. */
#pragma once

#include <stdatomic.h>

#include "common/base/clock.h"

/* One word, so that no reader sees half of a change: twice the total, less the start and plus 1
 * while it runs. */
struct stopwatch {
    _Atomic int64_t word;
};

static inline void stopwatch_start(struct stopwatch *watch)
{
    watch->word += 1 - 2 * clock_steady_us();
}

static inline void stopwatch_stop(struct stopwatch *watch)
{
    watch->word += 2 * clock_steady_us() - 1;
}

static inline int64_t stopwatch_us(const struct stopwatch *watch)
{
    int64_t word = watch->word, is_running = word & 1;
    return (word - is_running) / 2 + is_running * clock_steady_us();
}
