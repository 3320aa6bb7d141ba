/* feed.c: gives lots to the sink at the job's pace, and no further than the error limit allows. */
#include "cdc/pipeline/run.h"
#include "common/base/clock.h"

/* After a stop, the rest of a batch goes at once. */
static void await_turn(struct pipeline *pipeline)
{
    int64_t delay_us = pace_delay_us(&pipeline->pace, clock_steady_us());
    if (delay_us <= 0)
        return;
    stopwatch_start(&pipeline->gauges.pace_waits);
    cancel_sleep(pipeline->cancel, delay_us / 1000, &(struct error){0});
    stopwatch_stop(&pipeline->gauges.pace_waits);
}

static bool write_part(struct run *run, const struct batch *part, struct error *err)
{
    struct pipeline *pipeline = run->pipeline;
    struct sink *sink = pipeline->sink;
    await_turn(pipeline);
    uint64_t bytes_before = sink->bytes_written;
    int64_t start_us = clock_steady_us();
    bool ok = sink->ops->write(sink, part, err);
    size_t count = sink->refused ? (size_t)(sink->refused - part->changes) + 1 : part->count;
    pipeline->gauges.events += count;
    pipeline->gauges.bytes += sink->bytes_written - bytes_before;
    if (!pace_is_limited(&pipeline->pace))
        return ok;
    pace_charge(&pipeline->pace, count, sink->bytes_written - bytes_before, start_us);
    queue_limit_changes(pipeline->queue, pace_portion(&pipeline->pace));
    return ok && saver_check(run->saver, err);
}

static size_t count_sound(const struct lot *lot, size_t first, size_t most)
{
    size_t count = lot->tags ? 0 : lot->count - first;
    while (first + count < lot->count && count < most && !lot_flaw(lot, first + count))
        count++;
    return count < most ? count : most;
}

bool run_feed(struct run *run, struct lot *lot, size_t *next, struct error *err)
{
    struct sink *sink = run->pipeline->sink;
    while (*next < lot->count) {
        struct batch part = {.changes = lot->changes + *next,
                             .count = count_sound(lot, *next, pace_portion(&run->pipeline->pace))};
        sink->refused = NULL;
        if (!part.count || write_part(run, &part, err)) {
            *next += part.count ? part.count : 1;
            continue;
        }
        if (err->kind != ERROR_DIRTY || !sink->refused)
            return false;
        lot_reject(lot, sink->refused, err->flaw_kind, err->message);
        *next = (size_t)(sink->refused - lot->changes);
        break;
    }
    return true;
}

/* Gives the lot that it has cut, or NULL if all have passed. */
static struct lot *cut_at_fault(struct quality *quality, struct lot *lot, struct error *err)
{
    size_t source = 0;
    struct error cause;
    books_undo(&quality->books);
    while (lot && quality_judge(quality, lot, &source, &cause))
        lot = lot->next;
    if (!lot)
        return NULL;
    lot_cut(lot, source);
    *err = cause;
    return lot;
}

/* A guard is asked first, so what it leaves may still exceed a limit. */
bool run_judge(struct run *run, struct lot *lots, struct error *err)
{
    bool is_whole = true;
    for (struct lot *cut; (cut = cut_at_fault(&run->pipeline->quality, lots, err));
         is_whole = false) {
        run_recycle(run, cut->next);
        cut->next = NULL;
    }
    return is_whole;
}

void run_recycle(struct run *run, struct lot *lots)
{
    for (struct lot *next; lots; lots = next) {
        next = lots->next;
        queue_recycle(run->pipeline->queue, lots->batch);
    }
}
