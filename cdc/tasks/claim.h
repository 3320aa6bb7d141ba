/* claim.h: what a freeze pool means for the job's tasks, as a copy that the dispatcher's thread can
 * keep. */
#pragma once

#include "cdc/freeze/pools.h"
#include "common/config/job.h"

enum claim_state {
    CLAIM_HOLDS, /* the pool is frozen or paused, or the sink lacks some of its data */
    CLAIM_THAWED,
    CLAIM_ABANDONED,
    CLAIM_CLOSED,
};

struct claim {
    uint64_t number;
    int64_t since_ms;
    enum claim_state state;
    bool *has_task; /* for each of the job's tasks, whether the pool takes it in */
    char *tables;   /* joined with commas */
    cJSON *alert;
};

/* Adds a summary of each pool to a map by the pool's key. While the sink lacks data, none releases
 * its tasks. */
void claims_make(const struct job *job, const struct pools *pools, bool is_whole,
                 struct map *claims);
void claim_free(void *claim);

/* Whether one of the patterns names the table, as the source has it or as it is routed. */
bool depends_on_table(const struct job *job, const struct strings *patterns,
                      const struct table *table, bool fold_case);
