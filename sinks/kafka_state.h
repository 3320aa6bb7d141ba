/* kafka_state.h: a job's state records in a compacted topic, committed with its events.
 *
 * Whoever takes the job over commits a record that names it, and reads the topic up to that. So it
 * has seen all that any earlier owner committed, and an earlier owner that still runs can tell.
 * That one may be claiming the job back at the same moment, unaware. So each process has a rank,
 * above all that it found at its start, and gives way once it reads of a higher one. */
#pragma once

#include "sinks/kafka_topics.h"

/* Set the first two members, and zero the rest. */
struct kafka_state {
    struct topics *topics;
    struct tenure *tenure;
    rd_kafka_t *consumer;
    rd_kafka_topic_t *reading;
    char owner[64];    /* the claim last read */
    uint64_t top_rank; /* of all that were read */
    bool is_outranked;
};

/* These three are the sink's operations of the same names. */
bool kafka_state_recall(struct kafka_state *state, struct map *records, struct error *err);
bool kafka_state_claim(struct kafka_state *state, struct map *records, struct error *err);
bool kafka_state_commit(struct kafka_state *state, const struct map *changes, struct error *err);
/* Fails if another process has taken the job over. Does not block. */
bool kafka_state_check_owner(struct kafka_state *state, struct error *err);
void kafka_state_close(struct kafka_state *state);
