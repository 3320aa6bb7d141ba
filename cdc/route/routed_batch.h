/* routed_batch.h: a batch as the sink is to see it, with each change traced to the source change
 * that it came from. A source change gives none if it is filtered, and two if its key changes. */
#pragma once

#include "common/model/batch.h"

struct tag {
    size_t source;               /* the index of the source change in the batch */
    struct row_error *row_error; /* if not NULL, the change is dirty and is not written */
};

/* An alert as JSON text, which is sent only once the batch's counts are confirmed. */
struct pending_alert {
    struct pending_alert *next;
    const char *text;
    size_t source; /* the index of the change that has raised it */
};

/* A routed batch lives in the arena of its source batch. */
struct routed_batch {
    struct batch *batch;
    struct change *changes;
    size_t count;
    size_t written;   /* how many of the changes the sink has been given */
    struct tag *tags; /* one for each change; NULL while they are the batch's own, and clean */
    bool *is_held;    /* for each source change, whether its table is frozen; or NULL */
    struct pending_alert *alerts, *last_alert;
    size_t alerted;    /* the alerts of so many source changes have been sent already */
    bool is_amid_copy; /* a copy that cannot be resumed is under way; see pipeline/restart.c */
    struct routed_batch *next;
};

/* Wraps a batch, whose changes it shares until routing alters them. */
struct routed_batch *routed_batch_new(struct batch *batch);

static inline struct row_error *routed_batch_row_error(const struct routed_batch *routed, size_t i)
{
    return routed->tags ? routed->tags[i].row_error : NULL;
}

static inline bool routed_batch_holds(const struct routed_batch *routed, size_t source)
{
    return routed->is_held && routed->is_held[source];
}

/* Makes a row error in the batch's arena. `kind` must be a constant. */
struct row_error *row_error_new(struct batch *batch, enum row_error_stage stage, const char *kind,
                                const char *message);
/* Marks one of its changes as rejected by the sink. */
void routed_batch_reject(struct routed_batch *routed, const struct change *change, const char *kind,
                         const char *message);

/* Drops what came from source changes that have been marked as held since they were routed. */
void routed_batch_drop_held(struct routed_batch *routed);
/* Gives the routed batch changes and tags of its own, unless it has them. */
void routed_batch_own_changes(struct routed_batch *routed);

/* Cuts the source batch before its change number `source`, and drops what came from the rest. */
void routed_batch_cut(struct routed_batch *routed, size_t source);
