#include "cdc/monitor/monitor.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/cancel.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/thread.h"

enum { RECENT_READINGS = 5 };

struct reading {
    int64_t time_us, events, bytes, reader_wait_us, writer_wait_us, pace_wait_us;
};

struct monitor {
    const struct gauges *gauges;
    const char *directory;
    struct cancel *end;
    pthread_t thread;
    struct reading recent[RECENT_READINGS]; /* oldest first */
    int64_t warned_stall_ms;

    pthread_mutex_t mutex;
    struct live_stats live_stats;
};

static struct reading take_reading(const struct gauges *gauges)
{
    return (struct reading){clock_steady_us(),
                            (int64_t)gauges->events,
                            (int64_t)gauges->bytes,
                            stopwatch_us(&gauges->reader_waits),
                            stopwatch_us(&gauges->writer_waits),
                            stopwatch_us(&gauges->pace_waits)};
}

static int64_t per(int64_t growth, double unit, int64_t span_us)
{
    return growth > 0 ? (int64_t)((double)growth * unit / (double)span_us + 0.5) : 0;
}

static void add_reading(struct monitor *monitor)
{
    struct live_stats *live_stats = &monitor->live_stats;
    struct reading now = take_reading(monitor->gauges), old = monitor->recent[0],
                   last = monitor->recent[RECENT_READINGS - 1];
    int64_t span_us = now.time_us - old.time_us;
    live_stats->events_per_s = per(now.events - old.events, 1e6, span_us);
    live_stats->bytes_per_s = per(now.bytes - old.bytes, 1e6, span_us);
    live_stats->reader_wait_percent = per(now.reader_wait_us - old.reader_wait_us, 100, span_us);
    live_stats->writer_wait_percent = per(now.writer_wait_us - old.writer_wait_us, 100, span_us);
    live_stats->pace_wait_percent = per(now.pace_wait_us - old.pace_wait_us, 100, span_us);
    memmove(monitor->recent, monitor->recent + 1, (RECENT_READINGS - 1) * sizeof now);
    monitor->recent[RECENT_READINGS - 1] = now;
    if (live_stats->sample_count == MOST_SAMPLES)
        memmove(live_stats->samples, live_stats->samples + 1,
                (size_t)--live_stats->sample_count * sizeof *live_stats->samples);
    live_stats->samples[live_stats->sample_count++] =
        (struct sample){gauges_lag_ms(monitor->gauges),
                        per(now.events - last.events, 1e6, now.time_us - last.time_us)};
}

void monitor_read(struct monitor *monitor, struct live_stats *live_stats)
{
    const struct gauges *gauges = monitor->gauges;
    struct reading now = take_reading(gauges);
    pthread_mutex_lock(&monitor->mutex);
    *live_stats = monitor->live_stats;
    pthread_mutex_unlock(&monitor->mutex);
    live_stats->time_ms = clock_wall_ms();
    live_stats->is_ready = gauges_are_ready(gauges);
    live_stats->queued_bytes = (int64_t)gauges->queued_bytes;
    live_stats->retries = (int64_t)gauges->retries;
    live_stats->stall_ms = live_stats->pace_wait_percent ? 0 : gauges_stall_ms(gauges);
    live_stats->bytes = now.bytes;
    live_stats->reader_wait_us = now.reader_wait_us;
    live_stats->writer_wait_us = now.writer_wait_us;
    live_stats->pace_wait_us = now.pace_wait_us;
}

/* Warns again each time that the stall has doubled in length. */
static void warn_of_stall(struct monitor *monitor, int64_t stall_ms)
{
    enum { FIRST_WARNING_MS = 30000 };
    if (stall_ms < FIRST_WARNING_MS) {
        monitor->warned_stall_ms = 0;
    } else if (stall_ms >= 2 * monitor->warned_stall_ms) {
        monitor->warned_stall_ms = stall_ms;
        log_warning("the job has been waiting for its sink for %" PRId64 " s", stall_ms / 1000);
    }
}

static void *run(void *argument)
{
    struct monitor *monitor = argument;
    struct live_stats live_stats;
    while (cancel_sleep(monitor->end, SAMPLE_INTERVAL_MS, &(struct error){0})) {
        pthread_mutex_lock(&monitor->mutex);
        add_reading(monitor);
        pthread_mutex_unlock(&monitor->mutex);
        monitor_read(monitor, &live_stats);
        warn_of_stall(monitor, live_stats.stall_ms);
        if (monitor->gauges->has_directory)
            live_stats_save(&live_stats, monitor->directory);
    }
    return NULL;
}

struct monitor *monitor_start(const struct gauges *gauges, const char *directory)
{
    struct monitor *monitor = memory_zeroed(1, sizeof *monitor);
    monitor->gauges = gauges;
    monitor->directory = directory;
    monitor->end = cancel_new(NULL);
    pthread_mutex_init(&monitor->mutex, NULL);
    for (size_t i = 0; i < RECENT_READINGS; i++)
        monitor->recent[i] = take_reading(gauges);
    thread_start(&monitor->thread, run, monitor);
    return monitor;
}

void monitor_finish(struct monitor *monitor)
{
    cancel_request(monitor->end);
    pthread_join(monitor->thread, NULL);
    if (monitor->gauges->has_directory)
        live_stats_remove(monitor->directory);
    cancel_free(monitor->end);
    pthread_mutex_destroy(&monitor->mutex);
    free(monitor);
}
