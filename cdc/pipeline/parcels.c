/* parcels.c: checkpoints for a sink that finds out only later which rows it rejects.
 *
 * Their lots are kept, and judged in order once the sink has answered. If that exceeds a limit, the
 * sink drops all that has not committed, and is given the lots again up to the change at fault. */
#include "cdc/pipeline/run.h"

static bool feed_all(struct run *run, struct lot *lot, struct error *err)
{
    for (size_t next = 0; next < lot->count;)
        if (!run_feed(run, lot, &next, err))
            return false;
    return true;
}

bool parcels_add(struct run *run, struct lot *lot, struct error *err)
{
    struct parcel *open = &run->open;
    struct sink *sink = run->pipeline->sink;
    *(open->first ? &open->last->next : &open->first) = lot;
    open->last = lot;
    open->bytes += batch_weight(lot->batch);
    if (open->bytes >= sink->most_kept_bytes && !sink->urge)
        sink->urge = URGE_COMMIT;
    return feed_all(run, lot, err);
}

static void drop_oldest(struct run *run)
{
    struct parcel *parcel = run->offered;
    run->offered = parcel->next;
    run_recycle(run, parcel->first);
    free(parcel);
}

void parcels_drop(struct run *run)
{
    while (run->offered)
        drop_oldest(run);
    run_recycle(run, run->open.first);
    run->open = (struct parcel){0};
}

static bool is_in(const struct lot *lot, const struct change *change)
{
    return (uintptr_t)change - (uintptr_t)lot->changes < lot->count * sizeof *change;
}

static bool hear(struct run *run, struct parcel *parcel, bool waits, bool *has_answer,
                 struct error *err)
{
    struct sink *sink = run->pipeline->sink;
    const struct rejection *rejection = NULL;
    if (!sink->ops->answer(sink, waits, has_answer, &rejection, err))
        return false;
    for (; rejection; rejection = rejection->next)
        for (struct lot *lot = parcel->first; lot; lot = lot->next)
            if (is_in(lot, rejection->change))
                lot_reject(lot, rejection->change, rejection->kind, rejection->message);
    return true;
}

static bool commit(struct run *run, const struct parcel *parcel, bool waits, struct error *err)
{
    for (const struct lot *lot = parcel->first; lot; lot = lot->next)
        if (!run_post(run, lot, err))
            return false;
    return run_checkpoint(run, parcel->is_closing, waits, err);
}

/* The parcel has been cut, and `err` says why. Without the changes that were cut off, the sink may
 * reject an earlier one that they had replaced. Returns false. */
static bool stop_at_cut(struct run *run, struct parcel *parcel, struct error *err)
{
    struct sink *sink = run->pipeline->sink;
    do {
        if (!sink->ops->retract(sink))
            return false;
        struct error failure;
        bool ok = true;
        for (struct lot *lot = parcel->first; ok && lot; lot = lot->next)
            ok = feed_all(run, lot, &failure);
        if (!ok || !sink->ops->offer(sink, &failure) ||
            !hear(run, parcel, true, &(bool){0}, &failure)) {
            *err = failure;
            return false;
        }
    } while (!run_judge(run, parcel->first, err));
    parcel->is_closing = true;
    struct error breach = *err;
    if (commit(run, parcel, true, err))
        *err = breach;
    return false;
}

/* *is_done stays false only if it does not wait for an answer. */
static bool settle_oldest(struct run *run, bool awaits_answer, bool awaits_saving, bool *is_done,
                          struct error *err)
{
    struct parcel *parcel = run->offered;
    if (!hear(run, parcel, awaits_answer, is_done, err))
        return false;
    if (!*is_done)
        return true;
    if (!run_judge(run, parcel->first, err))
        return stop_at_cut(run, parcel, err);
    bool ok = commit(run, parcel, awaits_saving && !parcel->next, err);
    drop_oldest(run);
    return ok;
}

bool parcels_poll(struct run *run, struct error *err)
{
    for (bool is_done = true; is_done && run->offered;)
        if (!settle_oldest(run, false, false, &is_done, err))
            return false;
    return true;
}

bool parcels_offer(struct run *run, bool waits, struct error *err)
{
    struct sink *sink = run->pipeline->sink;
    while (run->offered && !(sink->exactly_once && sink->ops->can_offer(sink)))
        if (!settle_oldest(run, true, false, &(bool){0}, err))
            return false;
    /* What such a sink has been offered, it cannot take back. */
    if (!sink->exactly_once && !run_judge(run, run->open.first, err))
        return stop_at_cut(run, &run->open, err);
    books_undo(&run->pipeline->quality.books);
    struct parcel **end = &run->offered;
    while (*end)
        end = &(*end)->next;
    *end = memory_zeroed(1, sizeof **end);
    **end = run->open;
    (*end)->is_closing = run->is_closing;
    run->open = (struct parcel){0};
    bool ok = sink->ops->offer(sink, err);
    while (ok && waits && run->offered)
        ok = settle_oldest(run, true, true, &(bool){0}, err);
    return ok;
}
