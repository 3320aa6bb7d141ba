/* schedule.h: decides which command each task is due, and what follows from its outcome. It runs
 * nothing.
 *
 * A task that a pool takes in goes through the steps stop, rerun and resume. It is stopped once,
 * however many pools have it. It is rerun when the last of them has thawed and each of its parents
 * is past its own rerun. A new pool sends a task whose rerun has begun back to the stop. */
#pragma once

#include "cdc/tasks/pool_summary.h"
#include "cdc/tasks/task_store.h"

enum { EXIT_NOTHING_HAD_RUN = 10 };

struct schedule {
    const struct tasks *tasks;
    struct task_store task_store;
    struct map summaries; /* by the pool's key */
};

/* The task store starts closed. Until it is opened, the tasks' states are only in memory. */
void schedule_init(struct schedule *schedule, const struct tasks *tasks);
void schedule_free(struct schedule *schedule);

/* Takes the map of pool summaries over, in place of the last, and takes up their tasks. */
void schedule_adopt(struct schedule *schedule, struct map *summaries);

/* Skips the task's steps that need no command, and gives the step whose command is due, or
 * STEP_NONE. Call it for the tasks in the job's order, which has parents first. */
enum step schedule_advance(struct schedule *schedule, const struct task *task);
void schedule_begin(struct schedule *schedule, const struct task *task);
/* `failure` is NULL for a success. */
void schedule_end(struct schedule *schedule, const struct task *task, enum step step,
                  const char *failure, bool had_nothing_run);
/* Notes that the task's command was terminated, so that it is due again. */
void schedule_interrupt(struct schedule *schedule, const struct task *task);
/* Whether a rerun that is running is no longer wanted. */
bool schedule_cancels_rerun(const struct schedule *schedule, const struct task *task);

/* Retries the failed step of the named tasks of a pool, or with `forces` takes it for done. Without
 * names, it applies to all of the pool's tasks that have failed. */
void schedule_retry_or_force(struct schedule *schedule, const char *pool_key,
                             const struct strings *names, bool forces);

/* Gives the oldest pool that has the task, or NULL. */
const struct pool_summary *schedule_oldest_pool(const struct schedule *schedule,
                                                const struct task *task);
