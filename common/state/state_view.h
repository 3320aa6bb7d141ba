/* state_view.h: what the commands that look at a job's state, or ask something of the job, share.
 */
#pragma once

#include "common/state/requests.h"

/* All zeros is closed. */
struct state_view {
    struct state *state;
    struct map records;
    bool skips_definitions; /* which are the bulk of the records */
};

/* Close it even after a failure. */
bool state_view_open(struct state_view *state_view, const char *directory, struct error *err);
/* Queues the request, and says when it will be applied. */
bool state_view_queue(struct state_view *state_view, enum request_kind kind,
                      const struct strings *arguments, struct error *err);
void state_view_close(struct state_view *state_view);
