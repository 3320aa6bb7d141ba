/* lot.h: a batch as the sink is to see it, with the way back to each change as it was read. */
#pragma once

#include "common/model/batch.h"

struct tag {
    size_t source;     /* its place in the batch. One that is no change's source was filtered */
    struct flaw *flaw; /* keeps it from the sink; or NULL */
};

/* An alert, as JSON. */
struct notice {
    struct notice *next;
    const char *text;
};

/* It lives in its batch's arena. */
struct lot {
    struct batch *batch;
    struct change *changes;
    size_t count;
    struct tag *tags; /* NULL while the changes are the batch's own, and sound */
    bool *is_held;    /* for each of the batch's, which then is no change's source; or NULL */
    struct notice *notices, *last_notice; /* to send if it is posted */
    struct lot *next;
};

/* With the batch's own changes. */
struct lot *lot_new(struct batch *batch);

static inline struct flaw *lot_flaw(const struct lot *lot, size_t i)
{
    return lot->tags ? lot->tags[i].flaw : NULL;
}

static inline bool lot_holds(const struct lot *lot, size_t source)
{
    return lot->is_held && lot->is_held[source];
}

/* From a dirty error. */
struct flaw *flaw_new(struct batch *batch, enum flaw_stage stage, const char *kind,
                      const char *message);
/* Marks one of its changes as rejected by the sink. */
void lot_reject(struct lot *lot, const struct change *change, const char *kind,
                const char *message);

/* Cuts the batch before its change of that number, and the lot with it. */
void lot_cut(struct lot *lot, size_t source);
