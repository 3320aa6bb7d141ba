/* write.c: gives routed batches to the sink within the rate limits, and cuts them where an error
 * limit is exceeded or a guard trips. */
#include "cdc/pipeline/loop.h"
#include "common/base/clock.h"

/* Sleeps for the rate limit. After a stop, the rest of the batch goes at once. */
static void await_turn(struct loop *loop)
{
    struct pipeline *pipeline = loop->pipeline;
    int64_t delay_us = pace_delay_us(&pipeline->pace, clock_steady_us());
    if (delay_us <= 0)
        return;
    stopwatch_start(&pipeline->gauges.pace_waits);
    cancel_sleep(loop->attempt->cancel, delay_us / 1000, &(struct error){0});
    stopwatch_stop(&pipeline->gauges.pace_waits);
}

static bool write_part(struct loop *loop, const struct batch *part, struct write_result *result,
                       struct error *err)
{
    struct pipeline *pipeline = loop->pipeline;
    struct sink *sink = pipeline->sink;
    await_turn(loop);
    int64_t start_us = clock_steady_us();
    bool ok = sink->ops->write(sink, part, result, err);
    loop_hint_commit(loop, result->commit_hint);
    size_t count = result->refused ? (size_t)(result->refused - part->changes) + 1 : part->count;
    pipeline->gauges.events += count;
    pipeline->gauges.bytes += result->bytes;
    if (!pace_is_limited(&pipeline->pace))
        return ok;
    pace_charge(&pipeline->pace, count, result->bytes, start_us);
    queue_limit_changes(loop->attempt->queue, pace_portion(&pipeline->pace));
    return ok && checkpoint_writer_check(loop->writer, err);
}

static size_t count_clean(const struct routed_batch *routed, size_t first, size_t most)
{
    size_t count = routed->tags ? 0 : routed->count - first;
    while (first + count < routed->count && count < most &&
           !routed_batch_row_error(routed, first + count))
        count++;
    return count < most ? count : most;
}

bool loop_write(struct loop *loop, struct routed_batch *routed, struct error *err)
{
    size_t *next = &routed->written;
    while (*next < routed->count) {
        struct batch part = {.changes = routed->changes + *next,
                             .count =
                                 count_clean(routed, *next, pace_portion(&loop->pipeline->pace))};
        struct write_result result = {0};
        if (!part.count || write_part(loop, &part, &result, err)) {
            *next += part.count ? part.count : 1;
            continue;
        }
        if (err->kind != ERROR_DIRTY || !result.refused)
            return false;
        routed_batch_reject(routed, result.refused, err->dirty_kind, err->message);
        *next = (size_t)(result.refused - routed->changes);
        break;
    }
    return true;
}

/* Returns the routed batch whose change *source is at fault, or NULL if all have passed. */
static struct routed_batch *find_fault(struct quality *quality, struct routed_batch *routed,
                                       size_t *source, struct error *err)
{
    struct error cause;
    accounting_undo(&quality->accounting);
    while (routed && quality_account(quality, routed, source, &cause))
        routed = routed->next;
    if (routed)
        *err = cause;
    return routed;
}

/* Guards are checked before limits, so what a guard's cut leaves may have to be cut again. */
enum limits loop_enforce_limits(struct loop *loop, struct routed_batch *batches, struct error *err)
{
    enum limits limits = LIMITS_MET;
    size_t source = 0;
    for (struct routed_batch *faulty;
         (faulty = find_fault(&loop->attempt->quality, batches, &source, err));) {
        if (limits != LIMITS_CUT && restart_freeze_in_place(loop, batches, faulty, source)) {
            limits = LIMITS_HELD;
            continue;
        }
        routed_batch_cut(faulty, source);
        loop_recycle(loop, faulty->next);
        faulty->next = NULL;
        limits = LIMITS_CUT;
    }
    return limits;
}

void loop_recycle(struct loop *loop, struct routed_batch *batches)
{
    for (struct routed_batch *next; batches; batches = next) {
        next = batches->next;
        queue_recycle(loop->attempt->queue, batches->batch);
    }
}
