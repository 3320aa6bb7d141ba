/* alert_sender.h: gives alerts to the job's command, one at a time and in order. */
#pragma once

#include "cdc/tasks/child.h"
#include "cdc/tasks/task_store.h"
#include "common/config/job.h"

struct alert_sender {
    const struct job *job;
    const struct strings *environment;
    struct task_store *task_store; /* remembers which pools' alerts have been sent */
    struct queued_alert *first, *last;
    size_t count;
    bool is_running; /* the command is running for the first alert */
    struct child child;
};

void alert_sender_init(struct alert_sender *alert_sender, const struct job *job,
                       const struct strings *environment, struct task_store *task_store);
/* Takes the alert over, and queues it. The alert that opens a pool has that pool's key, and is
 * queued only once. Others have a NULL key. */
void alert_sender_add(struct alert_sender *alert_sender, cJSON *alert, const char *pool_key);
/* Starts and reaps commands without waiting. Call it until `count` is 0. */
void alert_sender_poll(struct alert_sender *alert_sender);
/* Drops the alerts whose command has not started. */
void alert_sender_give_up(struct alert_sender *alert_sender);
