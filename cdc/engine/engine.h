/* engine.h: runs a job, as a series of attempts.
 *
 * An attempt starts from the last checkpoint, with a new source and a new queue. After a transient
 * failure, or to apply a user's request, the engine ends the attempt and makes another. So there is
 * one way to resume, which is also the way after a crash. */
#pragma once

#include "cdc/engine/attempt.h"

/* `epoch` is 0 unless a cluster's worker runs the job, and `stop` is borrowed. Call this before
 * any thread is started, since it changes the process's environment. */
void engine_init(struct session *session, struct job *job, uint64_t epoch, struct cancel *stop);

/* Makes attempts until one ends the job, and records in the job's status how it ended. Returns
 * OUTCOME_FINISHED, or with `err` set, OUTCOME_STOPPED or OUTCOME_FAILED. */
enum outcome engine_run(struct session *session, struct error *err);

/* Call this after engine_run. It closes the sink and the state. */
void engine_close(struct session *session);
