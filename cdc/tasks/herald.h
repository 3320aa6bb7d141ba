/* herald.h: gives alerts to the job's command, one at a time and in order. */
#pragma once

#include "cdc/tasks/agenda.h"
#include "cdc/tasks/child.h"
#include "common/config/job.h"

/* Set the first three members, and zero the rest. */
struct herald {
    const struct job *job;
    const struct strings *environment;
    struct agenda *agenda; /* which remembers the pools that have had theirs */
    struct tiding *first, *last;
    size_t count;
    bool is_running; /* for the first */
    struct child child;
};

/* Takes the alert over. One for a pool is added only once, and others have a NULL key. */
void herald_add(struct herald *herald, cJSON *alert, const char *pool_key);
/* Call it now and then, until its count is 0. */
void herald_poll(struct herald *herald);
/* Forgets those that have not begun. */
void herald_give_up(struct herald *herald);
