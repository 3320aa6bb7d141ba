/* routed_batch.h: a batch as the sink is to see it, with the way back to each change as it was
 * read. */
#pragma once

#include "common/model/batch.h"

struct tag {
    size_t source; /* its place in the batch. One that is no change's source was filtered */
    struct row_error *row_error; /* keeps it from the sink; or NULL */
};

/* An alert, as JSON. */
struct pending_alert {
    struct pending_alert *next;
    const char *text;
};

/* It lives in its batch's arena. */
struct routed_batch {
    struct batch *batch;
    struct change *changes;
    size_t count;
    struct tag *tags; /* NULL while the changes are the batch's own, and sound */
    bool *is_held;    /* for each of the batch's, which then is no change's source; or NULL */
    struct pending_alert *alerts, *last_alert; /* to send if it is posted */
    struct routed_batch *next;
};

/* With the batch's own changes. */
struct routed_batch *routed_batch_new(struct batch *batch);

static inline struct row_error *routed_batch_row_error(const struct routed_batch *routed, size_t i)
{
    return routed->tags ? routed->tags[i].row_error : NULL;
}

static inline bool routed_batch_holds(const struct routed_batch *routed, size_t source)
{
    return routed->is_held && routed->is_held[source];
}

/* From a dirty error. */
struct row_error *row_error_new(struct batch *batch, enum row_error_stage stage, const char *kind,
                                const char *message);
/* Marks one of its changes as rejected by the sink. */
void routed_batch_reject(struct routed_batch *routed, const struct change *change, const char *kind,
                         const char *message);

/* Cuts the batch before its change of that number, and the routed batch with it. */
void routed_batch_cut(struct routed_batch *routed, size_t source);
