/* verdict.h: how a statement that keeps a table's name makes the sink differ from it. */
#pragma once

#include "binlog/effects.h"

struct verdict {
    unsigned staleness; /* a set of enum staleness; 0 if the sink stays right */
    const char *cause;  /* follows the words "is stale, because" */
};

/* For a sink that has rows of the table. Ask before the effect is applied. */
struct verdict verdict_on(const struct ddl_context *ddl, const struct effect *effect,
                          const struct table_state *table_state);
