/* state_log.h: finds a job's current records in its state topic, and tells whether all are there.
 *
 * The topic is mostly superseded records and transaction markers, which compaction removes late or
 * never. So loading starts near the end, finds the last manifest (see manifest.h), and goes back
 * only as far as that says. */
#pragma once

#include "sinks/kafka/manifest.h"
#include "sinks/kafka/reader.h"

/* A zeroed log is empty, and needs its `ownership` before it is loaded. */
struct state_log {
    struct ownership *ownership; /* takes note of each owner record that is read */
    struct kafka_reader reader;
    rd_kafka_message_t *unread; /* has been fetched, and is the next to be read */
    int64_t first, end;         /* the topic's bounds, as of the load */
    int64_t from, next;         /* the range of offsets that has been read */
    uint64_t bytes;             /* of the keys and values that have been read */

    struct record_set set;
    struct manifest manifest;
    bool has_manifest; /* one has been read, and no record of the set since */
    bool has_records;  /* a record of the set, or its removal, has been read */
    bool has_owner;
    bool has_all_history; /* the set comes from every change that the topic ever had */
};

/* Opens the reader, and reads the records that are committed. `mirror` has the records of the state
 * directory, or is NULL. It spares reading a long topic that has no manifest. */
bool state_log_load(struct state_log *log, struct kafka_client *client, const struct map *mirror,
                    struct error *err);
/* Reads on, up to the owner record of this process's latest claim. */
bool state_log_read_to_claim(struct state_log *log, struct error *err);
/* Reads the next record, if one comes in that time. */
bool state_log_read(struct state_log *log, int wait_ms, struct error *err);
/* Reads what has arrived, for its owner records only. The owner keeps the set current itself. */
bool state_log_skim(struct state_log *log, struct error *err);

/* Whether the set has every current record. This and state_log_base are valid only after a load or
 * a claim, because those end between transactions. */
bool state_log_is_complete(const struct state_log *log);
/* The offset from which a reader gets the same set. */
int64_t state_log_base(const struct state_log *log);

void state_log_close(struct state_log *log);
