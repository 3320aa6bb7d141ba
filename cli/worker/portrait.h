/* portrait.h: a worker and its jobs at one moment, for any thread to report on. */
#pragma once

#include "cdc/monitor/report.h"
#include "cli/worker/crew.h"

/* Of a job that the worker has. */
struct sketch {
    char *name, *directory;
    enum standing standing;
    uint64_t restarts;
    char *last_error; /* or NULL */
};

struct portrait {
    char *group, *worker;
    bool is_ready, is_leader;
    size_t workers;
    struct strings faults, differences;
    struct sketch *sketches; /* in the order of their names */
    size_t count;
};

struct portrait *portrait_take(const struct crew *crew);
void portrait_free(struct portrait *portrait); /* takes NULL */
/* Or NULL. */
const struct sketch *portrait_find(const struct portrait *portrait, const char *name);

/* Of the job's directory, with what only the worker knows. Close it afterwards. */
void portrait_report(const struct portrait *portrait, const struct sketch *sketch,
                     struct report *report);
/* Unless it `is_whole`, each job is without its lists of tables, dirty records and pools. */
cJSON *portrait_to_json(const struct portrait *portrait, bool is_whole);
