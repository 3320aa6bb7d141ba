/* tail.h: follows the binlog from the source's bookmark, and queues the committed changes. */
#pragma once

#include "binlog/history.h"

struct tail_settings {
    uint32_t reader_id;          /* 0 for a random one */
    const char *spool_directory; /* for transactions too large for memory */
};

/* Returns at the first transaction boundary at or after `until`; with NULL, only on failure. */
bool tail_run(struct source *source, struct history *history, const struct tail_settings *settings,
              const struct position *until, struct error *err);
