#include "cdc/route/lot.h"

struct lot *lot_new(struct batch *batch)
{
    struct lot lot = {.batch = batch, .changes = batch->changes, .count = batch->count};
    return arena_copy(&batch->arena, &lot, sizeof lot);
}

struct flaw *flaw_new(struct batch *batch, enum flaw_stage stage, const char *kind,
                      const char *message)
{
    struct flaw flaw = {stage, kind, arena_string(&batch->arena, message), NULL};
    return arena_copy(&batch->arena, &flaw, sizeof flaw);
}

void lot_reject(struct lot *lot, const struct change *change, const char *kind, const char *message)
{
    if (!lot->tags) {
        lot->tags = arena_alloc(&lot->batch->arena, lot->count * sizeof *lot->tags);
        for (size_t i = 0; i < lot->count; i++)
            lot->tags[i] = (struct tag){i, NULL};
    }
    lot->tags[change - lot->changes].flaw = flaw_new(lot->batch, FLAW_WRITE, kind, message);
}

void lot_cut(struct lot *lot, size_t source)
{
    batch_cut(lot->batch, source);
    while (lot->count &&
           (lot->tags ? lot->tags[lot->count - 1].source : lot->count - 1) >= lot->batch->count)
        lot->count--;
}
