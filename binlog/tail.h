/* tail.h: follows the binlog from the source's resume offset, and queues the committed changes.
 *
 * Start reading here. The tail takes one event at a time from stream.h, and passes it by its type
 * to transaction.h or xa.h. Between transactions it advances the resume offset, so that a job makes
 * progress even when no captured table changes. An event of an unknown type stops the job, unless
 * the server has marked it as ignorable. */
#pragma once

#include "binlog/history.h"

struct tail_settings {
    uint32_t reader_id;          /* 0 for a random one */
    const char *spool_directory; /* for transactions too large for memory */
};

/* The tail ends between two transactions, once any of these that is set has been reached. */
struct tail_limit {
    const struct resume_offset *until;
    const atomic_bool *flag;
    int64_t deadline_ms;
    bool (*is_due)(void *context);
    void *context;
};

bool tail_run(struct source *source, struct history *history, const struct tail_settings *settings,
              const struct tail_limit *limit, struct error *err);
