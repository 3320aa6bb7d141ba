/* pace.h: holds a job's output to its limits of events and bytes a second. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A limit of 0 is none, so all zeros never waits. */
struct pace {
    int64_t events_per_s, bytes_per_s;
    int64_t next_write_us;
    double event_bytes; /* the average size of an event in the last write */
};

/* How many events to write at once, so that the flow is even. SIZE_MAX without a limit. */
size_t pace_portion(const struct pace *pace);
/* How long to wait before the next write; 0 or less for not at all. */
int64_t pace_delay_us(const struct pace *pace, int64_t now_us);
/* Counts a write that began at `start_us` against the limits. */
void pace_charge(struct pace *pace, size_t events, uint64_t bytes, int64_t start_us);

static inline bool pace_is_limited(const struct pace *pace)
{
    return pace_portion(pace) != SIZE_MAX;
}
