/* session.h: what lasts through all the attempts of one `tailrace run`. */
#pragma once

#include "cdc/engine/progress.h"
#include "cdc/pipeline/pipeline.h"
#include "sinks/sinks.h"

struct session {
    struct job *job;
    struct cancel *stop; /* is cancelled by a signal */
    struct pipeline pipeline;
    struct strings environment; /* as the user has set it, for the commands of tasks */
    struct ownership ownership;
    struct progress progress;
    bool has_worker;
    bool has_resolved_names; /* the routes have taken their names from the target */
    bool has_attempted, has_reached_source, has_started;
    bool is_established; /* the job's settings are known to have worked, now or in an earlier run */
    bool has_finished;   /* its load, so a snapshot job only serves requests from here on */
    bool load_was_refused; /* a guard has frozen a table that the load would empty */
    bool load_was_lost;    /* the last attempt found that the sink lacks a part of the load */
    struct strings frozen; /* the names of the frozen tables when the last attempt ended */
    uint64_t lock_us;
};
