/* sinks.h: opens the sink that a job names. */
#pragma once

#include <stdatomic.h>

#include "common/base/cancel.h"
#include "common/model/sink.h"
#include "sinks/ownership.h"

/* What a sink is opened with. The job, the cancel and the ownership must outlive the sink. */
struct sink_request {
    const struct job *job;
    struct cancel *cancel;
    struct ownership *ownership;
    atomic_bool *is_away;      /* or NULL; set by a sink while it is reconnecting by itself */
    const cJSON *checkpoint;   /* the last checkpoint record, or NULL if there has been none */
    const struct map *records; /* the state records as of that checkpoint */
    bool afresh;       /* a snapshot job is starting again, and the checkpoint no longer counts */
    bool is_reset;     /* the sink's state is about to be removed, so it may be incomplete */
    bool is_trial;     /* the sink is only read or validated, so opening it changes nothing */
    bool is_overtaken; /* a process is running the job, so the checkpoint may be out of date */
};

/* Whether the sink keeps this job's state, and commits it together with the rows. */
bool sink_holds_state(const struct job *job);
/* Has the sink complete the routes that depend on its tables; see struct sink_type. */
bool sink_complete_routes(struct job *job, struct cancel *cancel, struct error *err);
/* Opens the job's sink, unless the checkpoint is of another destination. NULL on failure. */
struct sink *sink_open(const struct sink_request *request, struct error *err);

/* For a sink that holds the state, outside a run: returns once the records are durable. */
bool sink_commit_now(struct sink *sink, const struct map *records, struct error *err);

/* A sink saves a readable name for its destination in each checkpoint record, and checks that name
 * when it is opened, so that one state is never used with two destinations. */
void sink_save_identity(cJSON *checkpoint, const char *identity);
bool sink_check_identity(const struct sink_request *request, const char *identity,
                         struct error *err);

#define SINK_DECLARATION(name, text) extern const struct sink_type name##_sink_type;
SINK_TYPES(SINK_DECLARATION)
