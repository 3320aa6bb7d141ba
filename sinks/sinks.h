/* sinks.h: opens the sink that a job names. */
#pragma once

#include "cdc/base/cancel.h"
#include "cdc/job/job.h"
#include "cdc/model/sink.h"

/* This process's hold on a job whose sink keeps its state. It outlasts each opening of the sink. */
struct tenure {
    char id[33];
    unsigned claims;
    uint64_t rank; /* 0 until the first claim; of two processes, the lower gives way */
};

struct tenure tenure_new(void);
/* Before a claim. The first time, ranks this process above any that has had the job. */
void tenure_take_rank(struct tenure *tenure, uint64_t top_rank);
/* Says that the job has been taken over. Returns false. */
bool tenure_lost(const struct job *job, struct error *err);

/* The job, the cancel and the tenure must outlive the sink. */
struct sink_request {
    const struct job *job;
    struct cancel *cancel;
    struct tenure *tenure;
    const cJSON *mark; /* from the last checkpoint, or NULL if there has been none */
    bool afresh;       /* a snapshot job is starting again, and what the mark describes is void */
};

/* Whether the job's sink will have the operations for state. */
bool sink_holds_state(const struct job *job);
/* Refuses a sink other than the one that the mark came from. NULL on failure. */
struct sink *sink_open(const struct sink_request *request, struct error *err);

/* For each kind of sink: its marks say which destination they are of, as a message would. */
void sink_mark_identity(cJSON *mark, const char *identity);
bool sink_check_identity(const struct sink_request *request, const char *identity,
                         struct error *err);

/* Each kind of sink, for sink_open. */
struct sink *stream_sink_open(const struct sink_request *request, struct error *err);
struct sink *file_sink_open(const struct sink_request *request, struct error *err);
struct sink *kafka_sink_open(const struct sink_request *request, struct error *err);
