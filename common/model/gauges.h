/* gauges.h: live figures that a run's threads publish for monitoring. Any thread can read them. */
#pragma once

#include "common/base/stopwatch.h"

enum { QUEUE_BYTES = 4 << 20, LAG_UNKNOWN = -1, STUCK_AFTER_MS = 4000 };

struct gauges {
    struct stopwatch reader_waits; /* for room in the queue */
    struct stopwatch writer_waits; /* for a batch */
    struct stopwatch pace_waits;   /* for the speed limit */
    _Atomic uint64_t queued_bytes, bytes, events, retries;
    _Atomic int64_t lag_ms;
    _Atomic int64_t stepped_ms; /* when the pipeline's loop last ran; 0 outside an attempt */
    atomic_bool is_connected;   /* an attempt has opened the source and the sink, and is running */
    atomic_bool sink_is_away;   /* a sink that reconnects by itself has lost its connection */
    atomic_bool has_directory;  /* this process owns the state directory */
};

static inline bool gauges_are_ready(const struct gauges *gauges)
{
    return gauges->is_connected && !gauges->sink_is_away;
}

/* For how long the writer has been held up, or 0. */
static inline int64_t gauges_stall_ms(const struct gauges *gauges)
{
    int64_t stepped_ms = gauges->stepped_ms, silence_ms = clock_steady_ms() - stepped_ms;
    return stepped_ms && silence_ms > STUCK_AFTER_MS ? silence_ms : 0;
}

static inline int64_t gauges_lag_ms(const struct gauges *gauges)
{
    int64_t lag_ms = gauges->lag_ms;
    return gauges->is_connected && lag_ms != LAG_UNKNOWN ? lag_ms + gauges_stall_ms(gauges)
                                                         : LAG_UNKNOWN;
}
