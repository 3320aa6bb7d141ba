/* schedule.h: which command each task is due, and what follows from its outcome. It runs nothing.
 *
 * A task is stopped once, however many pools have it. It is released with the last of them, and
 * only when each of its parents is past its own rerun. */
#pragma once

#include "cdc/tasks/claim.h"
#include "cdc/tasks/task_store.h"

enum { EXIT_NOTHING_HAD_RUN = 10 };

struct schedule {
    const struct tasks *tasks;
    struct task_store task_store;
    struct map claims; /* by the pool's key */
};

/* The task store starts closed. Until it is opened, the tasks' states are only in memory. */
void schedule_init(struct schedule *schedule, const struct tasks *tasks);
void schedule_free(struct schedule *schedule);

/* Takes the claims over, in place of the last. */
void schedule_adopt(struct schedule *schedule, struct map *claims);

/* Passes the steps that need no command, and gives the one that does; or STEP_NONE. Ask for the
 * tasks in their order. */
enum step schedule_advance(struct schedule *schedule, const struct task *task);
void schedule_begin(struct schedule *schedule, const struct task *task);
/* `failure` is NULL for a success. */
void schedule_end(struct schedule *schedule, const struct task *task, enum step step,
                  const char *failure, bool had_nothing_run);
/* The command was cut off, and is due again. */
void schedule_interrupt(struct schedule *schedule, const struct task *task);
/* Whether a rerun that is running is no longer wanted. */
bool schedule_cancels_rerun(const struct schedule *schedule, const struct task *task);

/* For the tasks with those names; without any, for the pool's that have failed. Forcing takes the
 * step for done, and otherwise it is tried again. */
void schedule_retry_or_force(struct schedule *schedule, const char *pool_key,
                             const struct strings *names, bool forces);

/* The oldest that has the task, or NULL. */
const struct claim *schedule_first_claim(const struct schedule *schedule, const struct task *task);
