#include "cdc/route/marks.h"

enum {
    OPENING = MARK_FIRST_OF_TABLE | MARK_FIRST_OF_ALL,
    CLOSING = MARK_LAST_OF_TABLE | MARK_LAST_OF_ALL | MARK_ENDS_TRANSACTION,
    HALVES = MARK_LEAVES_KEY | MARK_TAKES_KEY
};

static void pair_halves(struct lot *lot)
{
    for (size_t i = 0; i < lot->count; i++) {
        struct change *change = &lot->changes[i];
        change->marks &= ~(unsigned)HALVES;
        if (change->op == OP_INSERT && i && change[-1].op == OP_DELETE &&
            change[-1].origin == change->origin && change[-1].row == change->row &&
            !lot_flaw(lot, i) && !lot_flaw(lot, i - 1)) {
            change[-1].marks |= MARK_LEAVES_KEY;
            change->marks |= MARK_TAKES_KEY;
        }
    }
}

static void give_tags(struct lot *lot)
{
    struct arena *arena = &lot->batch->arena;
    lot->changes = arena_copy(arena, lot->changes, lot->count * sizeof *lot->changes);
    lot->tags = arena_alloc(arena, lot->count * sizeof *lot->tags);
    for (size_t i = 0; i < lot->count; i++)
        lot->tags[i] = (struct tag){i, NULL};
}

/* Returns whether any went. */
static bool drop_unwanted(struct lot *lot, const struct sink *sink)
{
    size_t kept = 0, count = lot->count;
    for (size_t i = 0; i < count; i++) {
        if (!lot_flaw(lot, i) && !sink->wants(sink->wanter, &lot->changes[i])) {
            if (!lot->tags)
                give_tags(lot);
            continue;
        }
        if (kept < i) {
            lot->changes[kept] = lot->changes[i];
            lot->tags[kept] = lot->tags[i];
        }
        kept++;
    }
    lot->count = kept;
    return kept < count;
}

static unsigned gather(const struct batch *batch, size_t source, size_t first, size_t end)
{
    unsigned marks = 0;
    for (const struct change *change = batch->changes + first; change < batch->changes + end;
         change++)
        if (change->origin->transaction == batch->changes[source].origin->transaction)
            marks |= change->marks;
    return marks;
}

static void carry_marks(struct lot *lot)
{
    const struct batch *batch = lot->batch;
    size_t unseen = 0; /* the first source after the last sound change's */
    for (size_t i = 0, next; i < lot->count; i = next) {
        for (next = i + 1; next < lot->count && lot_flaw(lot, next);)
            next++;
        if (lot_flaw(lot, i))
            continue;
        size_t source = lot->tags[i].source;
        size_t end = next < lot->count ? lot->tags[next].source : batch->count;
        lot->changes[i].marks = (lot->changes[i].marks & HALVES) |
                                (gather(batch, source, unseen, source + 1) & OPENING) |
                                (gather(batch, source, source, end) & CLOSING);
        unseen = source + 1;
    }
}

void lot_suit(struct lot *lot, const struct sink *sink)
{
    if (sink->reads_marks)
        pair_halves(lot);
    if (sink->wants && drop_unwanted(lot, sink))
        pair_halves(lot);
    if (sink->reads_marks && lot->tags)
        carry_marks(lot);
}
