/* output.h: checks the sink's settings against each other, and fills in defaults that depend on
 * others. */
#pragma once

#include "common/config/job.h"

/* Once the sink's URL is read. */
bool output_resolve(struct job *job, struct error *err);
/* Says which sinks take which values of sink.writeMode. Returns false. */
bool output_refuse_write_mode(struct error *err);
