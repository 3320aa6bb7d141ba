/* asking.h: what the commands that look at a job's state, or ask something of the job, share. */
#pragma once

#include "common/state/requests.h"

/* All zeros is closed. */
struct asking {
    struct state *state;
    struct map records;
    bool skips_definitions; /* which are the bulk of the records */
};

/* Close it even after a failure. */
bool asking_open(struct asking *asking, const char *directory, struct error *err);
/* Queues the request, and says when it will be applied. */
bool asking_queue(struct asking *asking, enum request_kind kind, const struct strings *arguments,
                  struct error *err);
void asking_close(struct asking *asking);
