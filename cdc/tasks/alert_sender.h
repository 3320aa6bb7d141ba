/* alert_sender.h: gives alerts to the job's command, one at a time and in order. */
#pragma once

#include "cdc/tasks/child.h"
#include "cdc/tasks/task_store.h"
#include "common/config/job.h"

struct alert_sender {
    const struct job *job;
    const struct strings *environment;
    struct task_store *task_store; /* which remembers the pools that have had theirs */
    struct queued_alert *first, *last;
    size_t count;
    bool is_running; /* for the first */
    struct child child;
};

void alert_sender_init(struct alert_sender *alert_sender, const struct job *job,
                       const struct strings *environment, struct task_store *task_store);
/* Takes the alert over. One for a pool is added only once, and others have a NULL key. */
void alert_sender_add(struct alert_sender *alert_sender, cJSON *alert, const char *pool_key);
/* Call it now and then, until its count is 0. */
void alert_sender_poll(struct alert_sender *alert_sender);
/* Forgets those that have not begun. */
void alert_sender_give_up(struct alert_sender *alert_sender);
