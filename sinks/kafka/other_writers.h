/* other_writers.h: notices that others write to one of the job's topics.
 *
 * A `t` event would have a consumer drop their rows too, so no repair sends one to such a topic. A
 * topic that is named after the job is taken to be its own. For one that a route or a rewrite
 * names, the job counts the offsets that its messages and its transactions' markers take up. The
 * topic has other writers if it has more offsets than that: before the job's first message, while
 * the job runs, or between a clean stop and the next start. The finding is saved, and is never
 * taken back. */
#pragma once

#include "sinks/kafka/offsets.h"

/* Begins to count in each topic whose partitions are settled and that has no count yet. Puts the
 * records that this changes in `changes`. */
bool other_writers_begin(struct offset_reader *reader, struct topics *topics,
                         const struct map *saved, struct map *changes, struct error *err);

/* Counts a message, and with the partition's first in a transaction the marker that ends that. */
static inline void other_writers_count(struct topic *topic, int32_t partition, uint64_t transaction)
{
    struct topic_writers *writers = &topic->writers;
    if (!writers->last_transactions)
        return;
    writers->most_offsets += 1 + (writers->last_transactions[partition] != transaction);
    writers->last_transactions[partition] = transaction;
}

/* Looks for other writers without waiting long, and puts the records of what it finds in `changes`.
 * Returns whether it has found any. */
bool other_writers_check(struct offset_reader *reader, struct topics *topics, struct map *changes);

/* Puts the counts in `changes` for a checkpoint that `closes` a run, and takes them out again for
 * the next one that does not. */
void other_writers_save(struct topics *topics, bool closes, struct map *changes);
