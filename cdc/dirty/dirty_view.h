/* dirty_view.h: a job's dirty records as a command sees them, while the job may be running.
 *
 * The view is as of the last checkpoint, so that it agrees with the job's status. */
#pragma once

#include "cdc/dirty/dirty_store.h"
#include "common/state/state_view.h"

/* All zeros is closed. */
struct dirty_view {
    struct state_view state_view;
    struct dirty_store *dirty_store;
    struct dirty_filter filter;
    struct strings terms; /* of the filter, for a request */
};

/* Takes over the terms of a filter, such as "stage=write". `statuses` applies unless they name a
 * status. Close the view even after a failure. */
bool dirty_view_open(struct dirty_view *view, const char *directory, struct strings terms,
                     unsigned statuses, struct error *err);
void dirty_view_close(struct dirty_view *view);

/* Records of one table, stage and kind, whose messages differ only in their values. */
struct dirty_cause {
    char *table, *kind, *text;
    int64_t stage, first_id;
    uint64_t count;
};

/* Visits the commonest first, for as long as `visit` succeeds. */
bool dirty_view_each_cause(struct dirty_view *view,
                           bool (*visit)(void *context, const struct dirty_cause *cause,
                                         struct error *err),
                           void *context, struct error *err);

/* Asks the job to replay or discard the records that are in the view now, and no later ones. */
bool dirty_view_request(struct dirty_view *view, enum request_kind kind, struct error *err);
