#include "cdc/route/routed_batch.h"

struct routed_batch *routed_batch_new(struct batch *batch)
{
    struct routed_batch routed = {.batch = batch, .changes = batch->changes, .count = batch->count};
    return arena_copy(&batch->arena, &routed, sizeof routed);
}

struct row_error *row_error_new(struct batch *batch, enum row_error_stage stage, const char *kind,
                                const char *message)
{
    struct row_error row_error = {stage, kind, arena_string(&batch->arena, message), NULL};
    return arena_copy(&batch->arena, &row_error, sizeof row_error);
}

static void fill_tags(struct routed_batch *routed)
{
    routed->tags = arena_alloc(&routed->batch->arena, routed->count * sizeof *routed->tags);
    for (size_t i = 0; i < routed->count; i++)
        routed->tags[i] = (struct tag){i, NULL};
}

void routed_batch_own_changes(struct routed_batch *routed)
{
    if (routed->changes == routed->batch->changes)
        routed->changes = arena_copy(&routed->batch->arena, routed->changes,
                                     routed->count * sizeof *routed->changes);
    if (!routed->tags)
        fill_tags(routed);
}

void routed_batch_drop_held(struct routed_batch *routed)
{
    if (!routed->is_held)
        return;
    routed_batch_own_changes(routed);
    size_t kept = 0;
    for (size_t i = 0; i < routed->count; i++) {
        if (routed->is_held[routed->tags[i].source])
            continue;
        routed->changes[kept] = routed->changes[i];
        routed->tags[kept++] = routed->tags[i];
    }
    routed->count = kept;
}

void routed_batch_reject(struct routed_batch *routed, const struct change *change, const char *kind,
                         const char *message)
{
    if (!routed->tags)
        fill_tags(routed);
    routed->tags[change - routed->changes].row_error =
        row_error_new(routed->batch, STAGE_WRITE, kind, message);
}

void routed_batch_cut(struct routed_batch *routed, size_t source)
{
    batch_cut(routed->batch, source);
    while (routed->count && (routed->tags ? routed->tags[routed->count - 1].source
                                          : routed->count - 1) >= routed->batch->count)
        routed->count--;
}
