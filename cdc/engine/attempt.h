/* attempt.h: one go at a job, from its last commit: the source's thread and the pipeline. */
#pragma once

#include "cdc/engine/session.h"

/* Succeeds when a job that has an end reaches it. The sink stays open only if all that was written
 * to it is committed. *has_advanced says whether the attempt got anywhere before it failed. */
bool attempt_run(struct session *session, bool *has_advanced, struct error *err);
