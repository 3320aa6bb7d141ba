#include "sinks/kafka/partitions.h"

#include "common/base/log.h"
#include "common/base/text.h"

int partitions_choose(const struct topic *topic, const struct job *job, uint64_t saved)
{
    if (!saved || topic->is_new || topic->is_lost || saved >= (uint64_t)topic->partitions)
        return topic->partitions;
    if (job->sink.topics.uses_added_partitions) {
        log_warning("the topic %s has grown from %d to %d partitions, and the job now uses them "
                    "all. A key's later events can be read before its earlier ones",
                    topic->name, (int)saved, topic->partitions);
        return topic->partitions;
    }
    log_warning(
        "the topic %s has grown from %d to %d partitions. The job keeps to the first %d, so "
        "that each key's events stay in order. Once no consumer needs the earlier events, "
        "sink.topics.useAddedPartitions makes it use them all",
        topic->name, (int)saved, topic->partitions, (int)saved);
    return (int)saved;
}

/* Each partitioner has a variant whose name ends in _random, which differs only for an empty
 * key. */
partitioner *partitioner_named(const char *name)
{
    return text_after(name, "consistent") ? rd_kafka_msg_partitioner_consistent
           : text_after(name, "fnv1a")    ? rd_kafka_msg_partitioner_fnv1a
                                          : rd_kafka_msg_partitioner_murmur2;
}
