/* tail.h: follows the binlog from the source's resume offset, and queues the committed changes. */
#pragma once

#include "binlog/history.h"

struct tail_settings {
    uint32_t reader_id;          /* 0 for a random one */
    const char *spool_directory; /* for transactions too large for memory */
};

/* Any of these that is set ends it, at a transaction's end. */
struct tail_limit {
    const struct resume_offset *until;
    const atomic_bool *flag;
    int64_t deadline_ms;
};

bool tail_run(struct source *source, struct history *history, const struct tail_settings *settings,
              const struct tail_limit *limit, struct error *err);
