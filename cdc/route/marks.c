#include "cdc/route/marks.h"

enum {
    OPENING = MARK_FIRST_OF_TABLE | MARK_FIRST_OF_ALL,
    CLOSING = MARK_LAST_OF_TABLE | MARK_LAST_OF_ALL | MARK_ENDS_TRANSACTION,
    HALVES = MARK_LEAVES_KEY | MARK_TAKES_KEY
};

static void pair_halves(struct routed_batch *routed)
{
    for (size_t i = 0; i < routed->count; i++) {
        struct change *change = &routed->changes[i];
        change->marks &= ~(unsigned)HALVES;
        if (change->op == OP_INSERT && i && change[-1].op == OP_DELETE &&
            change[-1].origin == change->origin && change[-1].row == change->row &&
            !routed_batch_row_error(routed, i) && !routed_batch_row_error(routed, i - 1)) {
            change[-1].marks |= MARK_LEAVES_KEY;
            change->marks |= MARK_TAKES_KEY;
        }
    }
}

/* Returns whether any change was dropped. */
static bool drop_unwanted(struct routed_batch *routed, const struct sink *sink)
{
    size_t kept = 0, count = routed->count;
    for (size_t i = 0; i < count; i++) {
        if (!routed_batch_row_error(routed, i) &&
            !sink->wants(sink->wants_context, &routed->changes[i])) {
            routed_batch_own_changes(routed);
            continue;
        }
        if (kept < i) {
            routed->changes[kept] = routed->changes[i];
            routed->tags[kept] = routed->tags[i];
        }
        kept++;
    }
    routed->count = kept;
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

static void carry_marks(struct routed_batch *routed)
{
    const struct batch *batch = routed->batch;
    size_t unseen = 0; /* the first source change after that of the last clean output */
    for (size_t i = 0, next; i < routed->count; i = next) {
        for (next = i + 1; next < routed->count && routed_batch_row_error(routed, next);)
            next++;
        if (routed_batch_row_error(routed, i))
            continue;
        size_t source = routed->tags[i].source;
        size_t end = next < routed->count ? routed->tags[next].source : batch->count;
        routed->changes[i].marks = (routed->changes[i].marks & HALVES) |
                                   (gather(batch, source, unseen, source + 1) & OPENING) |
                                   (gather(batch, source, source, end) & CLOSING);
        unseen = source + 1;
    }
}

void routed_batch_adapt_to_sink(struct routed_batch *routed, const struct sink *sink)
{
    if (sink->reads_marks)
        pair_halves(routed);
    if (sink->wants && drop_unwanted(routed, sink))
        pair_halves(routed);
    if (sink->reads_marks && routed->tags)
        carry_marks(routed);
}
