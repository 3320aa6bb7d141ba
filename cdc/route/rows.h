/* rows.h: what a shape makes of one change to a row, and whether that is dirty. */
#pragma once

#include "cdc/route/lot.h"
#include "cdc/route/shape.h"

/* A lot that is being filled. It has room for two changes from each of the batch's. */
struct routing {
    struct lot *lot;
    size_t source;       /* the change at hand */
    uint64_t most_bytes; /* of a row; 0 if none can be dirty as it is read */
};

static inline void routing_add(struct routing *routing, struct change change, struct flaw *flaw)
{
    struct lot *lot = routing->lot;
    lot->tags[lot->count] = (struct tag){routing->source, flaw};
    lot->changes[lot->count++] = change;
}

bool route_row(struct routing *routing, const struct shape *shape, const struct change *change,
               struct error *err);
