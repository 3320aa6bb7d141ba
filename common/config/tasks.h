/* tasks.h: the job's `tasks` and `alerts`: what lies downstream, and the commands that reach it. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/map.h"

enum step { STEP_STOP, STEP_RERUN, STEP_RESUME, STEP_NONE };

/* In the order of enum step, and ending with NULL. */
extern const char *const step_names[];

enum { LONGEST_COMMAND_S = 31 * 86400 };

struct task {
    char *name;
    struct strings depends_on;          /* as written */
    struct strings commands[STEP_NONE]; /* the resume command may be empty */
    int64_t timeout_s;                  /* 0 for the job's */

    struct strings tables; /* the patterns among what it depends on */
    size_t *parents, parent_count;
};

/* The tasks are sorted so that each comes after all that it depends on. */
struct tasks {
    struct task *items;
    size_t count;
    struct map by_name;
};

struct alerts {
    struct strings command; /* empty for none */
    int64_t timeout_s;
};

/* Each pair takes the struct of its name. Reading replaces what it held. */
bool tasks_read(void *tasks, const cJSON *json, struct error *err);
void tasks_list_names(const struct tasks *tasks, struct strings *names);
void tasks_free(void *tasks);
bool alerts_read(void *alerts, const cJSON *json, struct error *err);
void alerts_free(void *alerts);

/* The keys that each object of the list may have, ending with NULL. */
extern const char *const task_keys[];
