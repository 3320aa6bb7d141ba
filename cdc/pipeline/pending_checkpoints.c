/* pending_checkpoints.c: checkpoints for a sink that finds out only later which rows it rejects.
 *
 * The routed batches of each checkpoint are kept when it is offered to the sink. Once the sink has
 * answered, they are checked against the error limits in the source's order, and committed. If a
 * limit is exceeded, the sink drops all that has not committed, and is given the batches again up
 * to the offending change. */
#include "cdc/pipeline/loop.h"

static bool write_all(struct loop *loop, struct routed_batch *routed, struct error *err)
{
    for (size_t next = 0; next < routed->count;)
        if (!loop_write(loop, routed, &next, err))
            return false;
    return true;
}

bool pending_add(struct loop *loop, struct routed_batch *routed, struct error *err)
{
    struct pending_checkpoint *open = &loop->open;
    struct sink *sink = loop->pipeline->sink;
    *(open->first ? &open->last->next : &open->first) = routed;
    open->last = routed;
    open->bytes += batch_weight(routed->batch);
    if (open->bytes >= sink->most_kept_bytes)
        loop_hint_commit(loop, HINT_COMMIT);
    return write_all(loop, routed, err);
}

static void drop_oldest(struct loop *loop)
{
    struct pending_checkpoint *pending = loop->offered;
    loop->offered = pending->next;
    loop_recycle(loop, pending->first);
    free(pending);
}

void pending_drop(struct loop *loop)
{
    while (loop->offered)
        drop_oldest(loop);
    loop_recycle(loop, loop->open.first);
    loop->open = (struct pending_checkpoint){0};
}

static bool is_in(const struct routed_batch *routed, const struct change *change)
{
    return (uintptr_t)change - (uintptr_t)routed->changes < routed->count * sizeof *change;
}

static bool take_answer(struct loop *loop, struct pending_checkpoint *pending, bool waits,
                        bool *has_answer, struct error *err)
{
    struct sink *sink = loop->pipeline->sink;
    const struct rejection *rejection = NULL;
    if (!sink->ops->deferred->answer(sink, waits, has_answer, &rejection, err))
        return false;
    for (; rejection; rejection = rejection->next)
        for (struct routed_batch *routed = pending->first; routed; routed = routed->next)
            if (is_in(routed, rejection->change))
                routed_batch_reject(routed, rejection->change, rejection->kind, rejection->message);
    return true;
}

static bool commit(struct loop *loop, const struct pending_checkpoint *pending, bool waits,
                   struct error *err)
{
    for (const struct routed_batch *routed = pending->first; routed; routed = routed->next)
        if (!checkpoint_stage(loop, routed, err))
            return false;
    return checkpoint_commit(loop, pending->is_closing, waits, err);
}

/* Writes and commits a pending checkpoint that has been cut, for the reason in `err`, and returns
 * false. It may have to cut again: the sink can now reject a change that a later one had replaced.
 */
static bool stop_at_cut(struct loop *loop, struct pending_checkpoint *pending, struct error *err)
{
    struct sink *sink = loop->pipeline->sink;
    do {
        if (!sink->ops->deferred->retract(sink))
            return false;
        struct error failure;
        bool ok = true;
        for (struct routed_batch *routed = pending->first; ok && routed; routed = routed->next)
            ok = write_all(loop, routed, &failure);
        if (!ok || !sink->ops->deferred->offer(sink, &failure) ||
            !take_answer(loop, pending, true, &(bool){0}, &failure)) {
            *err = failure;
            return false;
        }
    } while (!loop_enforce_limits(loop, pending->first, err));
    pending->is_closing = true;
    struct error breach = *err;
    if (commit(loop, pending, true, err))
        *err = breach;
    return false;
}

/* Commits the oldest offer once it is answered. *is_done is false if there is no answer yet. */
static bool commit_oldest(struct loop *loop, bool awaits_answer, bool awaits_saving, bool *is_done,
                          struct error *err)
{
    struct pending_checkpoint *pending = loop->offered;
    if (!take_answer(loop, pending, awaits_answer, is_done, err))
        return false;
    if (!*is_done)
        return true;
    if (!loop_enforce_limits(loop, pending->first, err))
        return stop_at_cut(loop, pending, err);
    bool ok = commit(loop, pending, awaits_saving && !pending->next, err);
    drop_oldest(loop);
    return ok;
}

bool pending_poll(struct loop *loop, struct error *err)
{
    for (bool is_done = true; is_done && loop->offered;)
        if (!commit_oldest(loop, false, false, &is_done, err))
            return false;
    return true;
}

bool pending_offer(struct loop *loop, bool waits, struct error *err)
{
    struct sink *sink = loop->pipeline->sink;
    while (loop->offered && !(sink->exactly_once && sink->ops->deferred->can_offer(sink)))
        if (!commit_oldest(loop, true, false, &(bool){0}, err))
            return false;
    /* A sink that is not exactly-once cannot take an offer back, so the limits are checked first.
     */
    if (!sink->exactly_once && !loop_enforce_limits(loop, loop->open.first, err))
        return stop_at_cut(loop, &loop->open, err);
    accounting_undo(&loop->attempt->quality.accounting);
    struct pending_checkpoint **end = &loop->offered;
    while (*end)
        end = &(*end)->next;
    *end = memory_zeroed(1, sizeof **end);
    **end = loop->open;
    (*end)->is_closing = loop->is_closing;
    loop->open = (struct pending_checkpoint){0};
    bool ok = sink->ops->deferred->offer(sink, err);
    while (ok && waits && loop->offered)
        ok = commit_oldest(loop, true, true, &(bool){0}, err);
    return ok;
}
