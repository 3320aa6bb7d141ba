/* rows.h: applies a shape to one insert, update or delete.
 *
 * The old and the new image are filtered, projected and transformed separately. If only one passes
 * the filter, or their keys differ, an update becomes a delete, an insert or both. */
#pragma once

#include "cdc/route/routed_batch.h"
#include "cdc/route/shape.h"

/* A routed batch that is being filled. It has room for two changes from each of the batch's. */
struct routing {
    struct routed_batch *routed;
    size_t source;       /* the index of the source change that is being routed */
    uint64_t most_bytes; /* the largest row; 0 if the batch needs no inspection */
};

static inline void routing_add(struct routing *routing, struct change change,
                               struct row_error *row_error)
{
    struct routed_batch *routed = routing->routed;
    routed->tags[routed->count] = (struct tag){routing->source, row_error};
    routed->changes[routed->count++] = change;
}

bool route_row(struct routing *routing, const struct shape *shape, const struct change *change,
               struct error *err);
