/* target_names.h: completes the routes that go by a target table which is already there. */
#pragma once

#include "common/base/cancel.h"
#include "common/config/job.h"

/* Such a route has `as`. The table gives it any names for ["*"], any schema for *.table, and which
 * of its added columns belong in the key. */
bool target_names_resolve(struct job *job, struct cancel *cancel, struct error *err);
