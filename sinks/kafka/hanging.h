/* hanging.h: ends the transactions that the brokers have left open in some of their partitions.
 *
 * Kafka 4.4.0, for one, writes no marker to a partition that has no leader when a transaction ends
 * (KAFKA-20734). The records there then share the fate of the job's next transaction, so aborted
 * events would be committed, or committed ones aborted.
 *
 * A process that has just fenced its predecessor has no transaction open. So one that is open in a
 * topic of its own is hanging, and nothing says how it was meant to end. The job marks the topic's
 * tables as stale, and aborts the records once that is committed, so that none is repeated. */
#pragma once

#include "sinks/kafka/offsets.h"

/* Zeroed, it needs `topics` and `reader`. */
struct hanging {
    struct topics *topics;
    struct offset_reader *reader;
    rd_kafka_topic_partition_list_t *partitions; /* that are to be aborted; or NULL */
    bool is_search_due;
    bool was_in_state; /* so a checkpoint's events may have committed without it */
};

/* Comes between the fence and the claim, which would commit what hangs in the state topic. */
bool hanging_abort_in_state(struct hanging *hanging, struct error *err);

/* Searches the other topics, once after each claim, and sets the `loss` of the tables concerned.
 * `saved` has the state records. The topics must have been surveyed. */
bool hanging_find(struct hanging *hanging, const struct map *saved, struct table_plan *table_plan,
                  struct error *err);
/* Aborts what was found. No transaction may be open. `transaction` numbers the one that it makes,
 * for other_writers_count. */
bool hanging_abort(struct hanging *hanging, uint64_t transaction, struct error *err);

void hanging_free(struct hanging *hanging);
