/* state.h: a job's state records in a compacted topic, committed with its events.
 *
 * Whoever takes the job over reads the topic up to the record of its own claim. So it has seen all
 * that any earlier owner committed.
 *
 * The owner keeps a copy of the records. Whenever the topic has grown by a few times their size, it
 * writes them all again, a part with each commit, and then moves the manifest's offset up to where
 * that rewrite began. So a start reads an amount that depends on the size of the state, and neither
 * on the job's age nor on the topic's settings. */
#pragma once

#include "sinks/kafka/state_log.h"
#include "sinks/kafka/topics.h"
#include "sinks/sinks.h"

struct kafka_state {
    struct topics *topics;
    struct state_log log;
    char *claim; /* this process's owner record */

    /* The state directory's records, which are borrowed until the recall. */
    const struct map *mirror;
    bool is_mirrored;      /* the topic had the state at the directory's last checkpoint */
    uint64_t own_sequence; /* that checkpoint's number, unless is_mirrored */
    bool is_discarded;     /* whatever the topic has is about to be removed */

    int64_t base;        /* the offset from which the topic has every current record */
    uint64_t base_bytes; /* log.bytes when the reader was at that offset */
    struct {
        bool is_underway;
        int64_t base;
        uint64_t base_bytes;
        struct strings keys; /* of the records that are still to be written again */
    } rewrite;
};

void kafka_state_init(struct kafka_state *state, struct topics *topics,
                      const struct sink_request *request);

/* These three implement struct sink_state_store. A claim follows kafka_transactions_init. */
bool kafka_state_recall(struct kafka_state *state, struct map *records, struct error *err);
bool kafka_state_claim(struct kafka_state *state, struct map *records, struct error *err);
bool kafka_state_commit(struct kafka_state *state, const struct map *changes, struct error *err);
/* Fails if another process has taken the job over. Does not block. */
bool kafka_state_check_owner(struct kafka_state *state, struct error *err);
/* Whether the brokers have deleted records that are still current. Commits write them again. */
bool kafka_state_needs_repair(const struct kafka_state *state);
void kafka_state_close(struct kafka_state *state);
