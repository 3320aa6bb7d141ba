#include "sinks/kafka/partitions.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/state/lookup.h"

#include <stdlib.h>

static int choose_count(const struct topic *topic, const struct job *job, uint64_t saved)
{
    /* A topic with fewer partitions than before has been deleted and made anew. */
    if (!saved || topic->is_new || saved >= (uint64_t)topic->partitions)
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

void partitions_settle(struct topic *topic, const struct job *job, const struct map *saved,
                       bool rewrites, struct map *changes)
{
    struct buffer key = {0};
    buffer_printf(&key, RECORD_TOPIC "%s", topic->name);
    if (!topic->used_partitions) {
        cJSON *record = records_parse(saved, buffer_text(&key));
        uint64_t count = json_get_u64(record, "partitions");
        cJSON_Delete(record);
        topic->used_partitions = choose_count(topic, job, count);
        rewrites |= count != (uint64_t)topic->used_partitions;
    }
    if (rewrites) {
        cJSON *record = cJSON_CreateObject();
        json_put_u64(record, "partitions", (uint64_t)topic->used_partitions);
        free(map_put(changes, buffer_text(&key), json_finish(record)));
    }
    buffer_free(&key);
}

void partitions_copy_records(struct map *to, const struct map *from)
{
    MAP_EACH(record, from)
        if (text_after(record->key, RECORD_TOPIC))
            free(map_put(to, record->key, string_copy(record->value)));
}

/* Each partitioner has a variant whose name ends in _random, which differs only for an empty
 * key. */
partitioner *partitioner_named(const char *name)
{
    return text_after(name, "consistent") ? rd_kafka_msg_partitioner_consistent
           : text_after(name, "fnv1a")    ? rd_kafka_msg_partitioner_fnv1a
                                          : rd_kafka_msg_partitioner_murmur2;
}
