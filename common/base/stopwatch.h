/* stopwatch.h: adds up stretches of time. One thread at a time starts and stops it, and any can
 * read it, even while it runs. */
#pragma once

#include <stdatomic.h>

#include "common/base/clock.h"

/* It is one word, so that no reader sees half of a change. Stopped, the word is twice the total.
 * Running, it is twice (the total less the start time), plus 1. */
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
