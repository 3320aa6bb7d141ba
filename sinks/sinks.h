/* sinks.h: opens the sink that a job names. */
#pragma once

#include <stdatomic.h>

#include "common/base/cancel.h"
#include "common/model/sink.h"
#include "sinks/ownership.h"

/* The job, the cancel and the ownership must outlive the sink. */
struct sink_request {
    const struct job *job;
    struct cancel *cancel;
    struct ownership *ownership;
    atomic_bool *is_away;      /* or NULL; set by a sink while it is reconnecting by itself */
    const cJSON *checkpoint;   /* from the last checkpoint, or NULL if there has been none */
    const struct map *records; /* of that checkpoint */
    bool afresh;       /* a snapshot job is starting again, and what the mark describes is void */
    bool is_reset;     /* the state that it holds is about to be removed, so it may be incomplete */
    bool is_trial;     /* it is only to be read or validated, so opening it changes nothing */
    bool is_overtaken; /* a process is running the job, so the mark may be out of date */
};

/* Whether the job's sink will have the operations for state. */
bool sink_holds_state(const struct job *job);
/* Refuses a sink other than the one that the mark came from. NULL on failure. */
struct sink *sink_open(const struct sink_request *request, struct error *err);

/* For a sink that holds the state, outside a run: returns once the records are durable. */
bool sink_commit_now(struct sink *sink, const struct map *records, struct error *err);

/* For each kind of sink: its marks say which destination they are of, as a message would. */
void sink_save_identity(cJSON *checkpoint, const char *identity);
bool sink_check_identity(const struct sink_request *request, const char *identity,
                         struct error *err);

/* The rows of sink_types. */
extern const struct sink_type stdout_sink_type, file_sink_type, kafka_sink_type, mysql_sink_type,
    postgresql_sink_type;
