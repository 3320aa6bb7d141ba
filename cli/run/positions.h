/* positions.h: gives each route whose `as` is ["*"] the names of its target table's columns. */
#pragma once

#include "cdc/base/cancel.h"
#include "cdc/job/job.h"

/* Before anything is routed. The client library must have been started. */
bool positions_resolve(struct job *job, struct cancel *cancel, struct error *err);
