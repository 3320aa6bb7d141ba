/* rows.h: what a shape makes of one change to a row, and whether that is dirty. */
#pragma once

#include "cdc/route/routed_batch.h"
#include "cdc/route/shape.h"

/* A routed batch that is being filled. It has room for two changes from each of the batch's. */
struct routing {
    struct routed_batch *routed;
    size_t source;       /* the change at hand */
    uint64_t most_bytes; /* of a row; 0 if none can be dirty as it is read */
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
