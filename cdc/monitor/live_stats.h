/* live_stats.h: how a running job is doing right now, for other processes to see.
 *
 * They are no part of its state: the file is never synced, and means nothing after a few seconds.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { SAMPLE_INTERVAL_MS = 1000, MOST_SAMPLES = 300 };

struct sample {
    int64_t lag_ms; /* or LAG_UNKNOWN */
    int64_t events_per_s;
};

/* Totals are since the process started. */
struct live_stats {
    int64_t time_ms; /* 0 if they are not known */
    int64_t is_ready, queued_bytes, bytes, retries;
    int64_t reader_wait_us, writer_wait_us, pace_wait_us;
    int64_t stall_ms; /* how long the sink has taken nothing; 0 if only briefly */
    /* These are averages over the last few seconds. */
    int64_t events_per_s, bytes_per_s, reader_wait_percent, writer_wait_percent, pace_wait_percent;
    int64_t sample_count;
    struct sample samples[MOST_SAMPLES]; /* oldest first */
};

/* A failure costs only the display, so none is reported. */
void live_stats_save(const struct live_stats *live_stats, const char *directory);
void live_stats_load(struct live_stats *live_stats, const char *directory);
void live_stats_remove(const char *directory);
