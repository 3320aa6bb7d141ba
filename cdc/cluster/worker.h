/* worker.h: runs a share of a folder of jobs, as one member of a group of workers.
 *
 * Workers talk through one Kafka topic (control_topic.h). A consumer group says who is alive
 * (membership.h), and the oldest worker leads: it assigns each job to a worker (assignment.h).
 * Each worker follows the latest assignment (member.h), and runs its jobs as child processes
 * (supervisor.h). It also answers the commands that are given with --group (request_server.h).
 * A job can move because its state is in Kafka, where its new process fences the old one. */
#pragma once

#include <signal.h>

#include "cdc/cluster/request_server.h"

/* Everything is borrowed. */
struct worker_options {
    const char *folder, *group;
    const char *state_root; /* or NULL for the default */
    int64_t session_s;
    const struct job *job;           /* the worker's own --sink and --listen */
    const struct strings *overrides; /* for every job, as KEY=VALUE */
    struct request_handlers handlers;
};

/* Runs until `stop` is requested, and then hands its jobs over. It reads the folder again at each
 * signal in `hangup`, which every thread must have blocked. */
bool worker_run(const struct worker_options *options, const sigset_t *hangup, struct cancel *stop,
                struct error *err);
