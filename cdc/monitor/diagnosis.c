#include "cdc/monitor/diagnosis.h"

#include <inttypes.h>

const char *const bottleneck_names[] = {"unknown", "none", "source", "sink", "limit"};

static enum bottleneck say(struct buffer *words, enum bottleneck bottleneck, const char *text)
{
    buffer_add_text(words, text);
    return bottleneck;
}

static enum bottleneck compare_waits(const struct live_stats *live_stats, struct buffer *words)
{
    if (!live_stats->reader_wait_percent && !live_stats->writer_wait_percent)
        return say(words, BOTTLENECK_SINK,
                   "The sink is the bottleneck: the writer never waits for the source.");
    if (live_stats->reader_wait_percent >= live_stats->writer_wait_percent) {
        buffer_printf(
            words, "The sink is the bottleneck: the reader waits for it %" PRId64 "%% of the time.",
            live_stats->reader_wait_percent);
        return BOTTLENECK_SINK;
    }
    buffer_printf(
        words, "The source is the bottleneck: the writer waits for it %" PRId64 "%% of the time.",
        live_stats->writer_wait_percent);
    return BOTTLENECK_SOURCE;
}

enum bottleneck diagnose_bottleneck(const struct report *report, struct buffer *words)
{
    enum { CLOSE_BEHIND_MS = 2000, MOSTLY = 50 };
    const struct live_stats *live_stats = &report->live_stats;
    const struct status *status = &report->status;
    if (!report->is_running)
        return say(words, BOTTLENECK_UNKNOWN, "The job is not running.");
    if (!live_stats->sample_count)
        return say(words, BOTTLENECK_UNKNOWN, "The job has yet to show its pace.");
    if (live_stats->stall_ms) {
        buffer_add_text(words, "The sink is the bottleneck: it has taken nothing for ");
        add_duration(words, live_stats->stall_ms);
        return say(words, BOTTLENECK_SINK, ".");
    }
    if (!live_stats->is_ready)
        return say(words, BOTTLENECK_UNKNOWN, "The job is waiting for a connection.");
    if (status->last_error.message[0] && report->frozen.count)
        return say(words, BOTTLENECK_LIMIT, "The bottleneck is the room for held changes.");
    if (live_stats->pace_wait_percent > MOSTLY)
        return say(words, BOTTLENECK_LIMIT, "The bottleneck is the job's own speed limit.");
    if (status->phase == PHASE_STREAMING && status->lag_ms >= 0 &&
        status->lag_ms < CLOSE_BEHIND_MS && live_stats->reader_wait_percent < MOSTLY)
        return say(words, BOTTLENECK_NONE,
                   "Neither side is a bottleneck: the job keeps up with its source.");
    return compare_waits(live_stats, words);
}

static void explain_unknown_retention(const struct report *report, struct buffer *words)
{
    const struct retention *retention = &report->status.retention;
    if (retention->seconds == RETENTION_ENDLESS && !retention->bytes)
        return buffer_add_text(words, "The server sets no limit to its binlog retention.");
    buffer_add_text(words, "How much binlog retention is left is not known");
    if (retention->bytes) {
        buffer_printf(words, ": the server keeps at most %.1f MiB of binlog",
                      (double)retention->bytes / (1 << 20));
        if (report_retention_s(report) > 0) {
            buffer_add_text(words, ", for at most ");
            add_duration(words, report_retention_s(report) * 1000);
        }
    }
    buffer_add_char(words, '.');
}

/* A server purges a binlog file once its last event is older than the retention. Under a limit on
 * size it may do so at any time before. */
int64_t diagnose_retention(const struct report *report, struct buffer *words)
{
    const struct retention *retention = &report->status.retention;
    int64_t limit_s = report_retention_s(report), left_s = limit_s - report->position_age_ms / 1000;
    if (retention->is_none) {
        buffer_add_text(words, "No binlog retention is set: the hosting service may purge the "
                               "position as soon as the job stops.");
        return 0;
    }
    if (!report->position.file[0] || report->position_age_ms < 0 || limit_s < 0 ||
        (retention->bytes && left_s > 0)) {
        explain_unknown_retention(report, words);
        return -1;
    }
    if (left_s > 0) {
        buffer_add_text(words, "At least ");
        add_duration(words, left_s * 1000);
        buffer_add_text(words, " of binlog retention is left, of the server's ");
    } else {
        buffer_add_text(words, "No binlog retention is left: the position may be purged at any "
                               "time, as it is older than the server's ");
    }
    add_duration(words, limit_s * 1000);
    buffer_add_char(words, '.');
    return left_s > 0 ? left_s : 0;
}
