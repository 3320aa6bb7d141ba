/* pool_summary.h: what a freeze pool means for the job's tasks, as a copy that the dispatcher's
 * thread can keep. */
#pragma once

#include "cdc/pools/pools.h"
#include "common/config/job.h"

enum release {
    RELEASE_NOT_YET, /* the pool is frozen or paused, or the sink lacks some of its data */
    RELEASE_THAWED,
    RELEASE_ABANDONED,
    RELEASE_CLOSED,
};

struct pool_summary {
    uint64_t number;
    int64_t since_ms;
    enum release state;
    bool *has_task; /* for each of the job's tasks, whether the pool takes it in */
    char *tables;   /* joined with commas */
    cJSON *alert;
};

/* Adds a summary of each pool to a map by the pool's key. While the sink lacks data, none releases
 * its tasks. */
void pools_summarise(const struct job *job, const struct pools *pools, bool sink_is_complete,
                     struct map *summaries);
void pool_summary_free(void *summary);

/* Whether one of the patterns names the table, as the source has it or as it is routed. */
bool depends_on_table(const struct job *job, const struct strings *patterns,
                      const struct table *table, bool fold_case);
