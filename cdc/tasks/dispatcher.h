/* dispatcher.h: runs the commands of tasks and alerts on a thread of its own, for as long as the
 * process runs the job. It hears of a pool only once that is durable. */
#pragma once

#include "cdc/freeze/pools.h"
#include "common/base/cancel.h"
#include "common/config/job.h"
#include "common/state/side_replication.h"

struct dispatcher;

/* It borrows the environment. Once a stop is asked for, the commands of tasks are cut off, and run
 * again at the next start. */
struct dispatcher *dispatcher_start(const struct job *job, const struct strings *environment,
                                    struct cancel *stop);
/* Waits for alerts and stops, and cuts reruns off. */
void dispatcher_finish(struct dispatcher *dispatcher);

/* For the directory's owner. Only the first call reads it. */
bool dispatcher_open(struct dispatcher *dispatcher, struct side_replication *replication,
                     struct error *err);
/* No task is released unless the sink `is_whole`. */
void dispatcher_publish(struct dispatcher *dispatcher, const struct pools *pools, bool is_whole);
/* See schedule_nudge. */
void dispatcher_nudge(struct dispatcher *dispatcher, const struct pool *pool,
                      const struct strings *tasks, bool forces);
bool dispatcher_has_released(struct dispatcher *dispatcher, const struct pool *pool);
/* Waits up to that long for no command to be running or due. */
bool dispatcher_await_rest(struct dispatcher *dispatcher, int64_t duration_ms);
/* Whether a command is left for the next start. */
bool dispatcher_has_cut_off(struct dispatcher *dispatcher);
/* How many tasks wait for a failed command to be retried. */
size_t dispatcher_count_failed(struct dispatcher *dispatcher);

cJSON *alert_new(const char *event, const char *message);
/* Takes it over. */
void dispatcher_alert(struct dispatcher *dispatcher, cJSON *alert);
