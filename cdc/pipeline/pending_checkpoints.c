/* pending_checkpoints.c: checkpoints for a sink that finds out only later which rows it rejects.
 *
 * Their routed batches are kept, and judged in order once the sink has answered. If that exceeds a
 * limit, the sink drops all that has not committed, and is given the routed batches again up to the
 * change at fault. */
#include "cdc/pipeline/run.h"

static bool feed_all(struct run *run, struct routed_batch *routed, struct error *err)
{
    for (size_t next = 0; next < routed->count;)
        if (!run_feed(run, routed, &next, err))
            return false;
    return true;
}

bool pending_add(struct run *run, struct routed_batch *routed, struct error *err)
{
    struct pending_checkpoint *open = &run->open;
    struct sink *sink = run->pipeline->sink;
    *(open->first ? &open->last->next : &open->first) = routed;
    open->last = routed;
    open->bytes += batch_weight(routed->batch);
    if (open->bytes >= sink->most_kept_bytes)
        run_hint_commit(run, HINT_COMMIT);
    return feed_all(run, routed, err);
}

static void drop_oldest(struct run *run)
{
    struct pending_checkpoint *pending = run->offered;
    run->offered = pending->next;
    run_recycle(run, pending->first);
    free(pending);
}

void pending_drop(struct run *run)
{
    while (run->offered)
        drop_oldest(run);
    run_recycle(run, run->open.first);
    run->open = (struct pending_checkpoint){0};
}

static bool is_in(const struct routed_batch *routed, const struct change *change)
{
    return (uintptr_t)change - (uintptr_t)routed->changes < routed->count * sizeof *change;
}

static bool hear(struct run *run, struct pending_checkpoint *pending, bool waits, bool *has_answer,
                 struct error *err)
{
    struct sink *sink = run->pipeline->sink;
    const struct rejection *rejection = NULL;
    if (!sink->ops->deferred->answer(sink, waits, has_answer, &rejection, err))
        return false;
    for (; rejection; rejection = rejection->next)
        for (struct routed_batch *routed = pending->first; routed; routed = routed->next)
            if (is_in(routed, rejection->change))
                routed_batch_reject(routed, rejection->change, rejection->kind, rejection->message);
    return true;
}

static bool commit(struct run *run, const struct pending_checkpoint *pending, bool waits,
                   struct error *err)
{
    for (const struct routed_batch *routed = pending->first; routed; routed = routed->next)
        if (!run_post(run, routed, err))
            return false;
    return run_checkpoint(run, pending->is_closing, waits, err);
}

/* The pending checkpoint has been cut, and `err` says why. Without the changes that were cut off,
 * the sink may reject an earlier one that they had replaced. Returns false. */
static bool stop_at_cut(struct run *run, struct pending_checkpoint *pending, struct error *err)
{
    struct sink *sink = run->pipeline->sink;
    do {
        if (!sink->ops->deferred->retract(sink))
            return false;
        struct error failure;
        bool ok = true;
        for (struct routed_batch *routed = pending->first; ok && routed; routed = routed->next)
            ok = feed_all(run, routed, &failure);
        if (!ok || !sink->ops->deferred->offer(sink, &failure) ||
            !hear(run, pending, true, &(bool){0}, &failure)) {
            *err = failure;
            return false;
        }
    } while (!run_judge(run, pending->first, err));
    pending->is_closing = true;
    struct error breach = *err;
    if (commit(run, pending, true, err))
        *err = breach;
    return false;
}

/* *is_done stays false only if it does not wait for an answer. */
static bool settle_oldest(struct run *run, bool awaits_answer, bool awaits_saving, bool *is_done,
                          struct error *err)
{
    struct pending_checkpoint *pending = run->offered;
    if (!hear(run, pending, awaits_answer, is_done, err))
        return false;
    if (!*is_done)
        return true;
    if (!run_judge(run, pending->first, err))
        return stop_at_cut(run, pending, err);
    bool ok = commit(run, pending, awaits_saving && !pending->next, err);
    drop_oldest(run);
    return ok;
}

bool pending_poll(struct run *run, struct error *err)
{
    for (bool is_done = true; is_done && run->offered;)
        if (!settle_oldest(run, false, false, &is_done, err))
            return false;
    return true;
}

bool pending_offer(struct run *run, bool waits, struct error *err)
{
    struct sink *sink = run->pipeline->sink;
    while (run->offered && !(sink->exactly_once && sink->ops->deferred->can_offer(sink)))
        if (!settle_oldest(run, true, false, &(bool){0}, err))
            return false;
    /* What such a sink has been offered, it cannot take back. */
    if (!sink->exactly_once && !run_judge(run, run->open.first, err))
        return stop_at_cut(run, &run->open, err);
    accounting_undo(&run->attempt->quality.accounting);
    struct pending_checkpoint **end = &run->offered;
    while (*end)
        end = &(*end)->next;
    *end = memory_zeroed(1, sizeof **end);
    **end = run->open;
    (*end)->is_closing = run->is_closing;
    run->open = (struct pending_checkpoint){0};
    bool ok = sink->ops->deferred->offer(sink, err);
    while (ok && waits && run->offered)
        ok = settle_oldest(run, true, true, &(bool){0}, err);
    return ok;
}
