/* apply.h: sends a segment's rows to the target, within a transaction that the caller has begun. */
#pragma once

#include "sinks/database/segment.h"

enum care {
    CARE_HASTY,   /* takes it that copied rows are new */
    CARE_STEADY,  /* does not */
    CARE_EXACTLY, /* finds each row that is rejected, with savepoints, and goes on without it */
};

bool segment_apply(struct segment *segment, struct link *link, const struct job *job,
                   enum care care, struct error *err);
