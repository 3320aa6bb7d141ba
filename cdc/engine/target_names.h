/* target_names.h: completes the routes that depend on a table that the target database has. */
#pragma once

#include "common/base/cancel.h"
#include "common/config/job.h"

/* Such a route has `as`. The target table supplies the column names for ["*"] and the schema for
 * *.table, and decides which of the route's added columns belong in the key. */
bool target_names_resolve(struct job *job, struct cancel *cancel, struct error *err);
