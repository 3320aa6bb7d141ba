/* state.h: a job's state records in a compacted topic, committed with its events.
 *
 * Whoever takes the job over reads the topic up to the record of its own claim. So it has seen all
 * that any earlier owner committed. */
#pragma once

#include "sinks/kafka/topics.h"

/* Set the first two members, and zero the rest. */
struct kafka_state {
    struct topics *topics;
    struct tenure *tenure;
    rd_kafka_t *consumer;
    rd_kafka_topic_t *reading;
};

/* These three are the sink's operations of the same names. */
bool kafka_state_recall(struct kafka_state *state, struct map *records, struct error *err);
bool kafka_state_claim(struct kafka_state *state, struct map *records, struct error *err);
bool kafka_state_commit(struct kafka_state *state, const struct map *changes, struct error *err);
/* Fails if another process has taken the job over. Does not block. */
bool kafka_state_check_owner(struct kafka_state *state, struct error *err);
void kafka_state_close(struct kafka_state *state);
