#include "sinks/kafka/other_writers.h"

#include "sinks/kafka/topic_record.h"

enum { BRIEF_WAIT_MS = 1000 };

/* Sets `offsets` of each of the listed topics to the sum of its partitions' ends. */
static bool measure(struct offset_reader *reader, rd_kafka_topic_partition_list_t *list,
                    int wait_ms, struct error *err)
{
    bool ok = offsets_ask(reader, list, wait_ms, err);
    for (int i = 0; ok && i < list->cnt; i++)
        ((struct topic *)list->elems[i].opaque)->writers.offsets = 0;
    for (int i = 0; ok && i < list->cnt; i++)
        ((struct topic *)list->elems[i].opaque)->writers.offsets += (uint64_t)list->elems[i].offset;
    rd_kafka_topic_partition_list_destroy(list);
    return ok;
}

static bool lacks_count(const struct topic *topic)
{
    return topic->is_named_by_user && topic->used_partitions && !topic->writers.last_transactions;
}

static void begin_count(struct topic *topic, const cJSON *record)
{
    struct topic_writers *writers = &topic->writers;
    /* A topic that was lost has none of the job's messages. After a crash the count is unknown. */
    uint64_t own = !record || topic->is_lost      ? 0
                   : json_get(record, "closedAt") ? json_get_u64(record, "closedAt")
                                                  : writers->offsets;
    if (record && json_get_u64(record, "partitions") < (uint64_t)topic->used_partitions)
        own = writers->offsets;
    writers->has_others = json_get_bool(record, "shared") || writers->offsets > own;
    writers->most_offsets = writers->offsets;
    writers->last_transactions = memory_zeroed((size_t)topic->used_partitions, sizeof(uint64_t));
}

bool other_writers_begin(struct offset_reader *reader, struct topics *topics,
                         const struct map *saved, struct map *changes, struct error *err)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);
    MAP_EACH(entry, &topics->by_table) {
        struct topic *topic = entry->value;
        if (lacks_count(topic) && !topic->is_new)
            offsets_add_topic(list, topic);
    }
    if (!measure(reader, list, KAFKA_REQUEST_TIMEOUT_MS, err))
        return false;
    MAP_EACH(entry, &topics->by_table) {
        struct topic *topic = entry->value;
        if (!lacks_count(topic))
            continue;
        cJSON *record = topic_record_parse(saved, topic);
        begin_count(topic, record);
        topic_record_put(changes, topic);
        cJSON_Delete(record);
    }
    return true;
}

static bool is_counted(const struct topic *topic)
{
    return topic->writers.last_transactions && !topic->writers.has_others;
}

bool other_writers_check(struct offset_reader *reader, struct topics *topics, struct map *changes)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);
    MAP_EACH(entry, &topics->by_table)
        if (is_counted(entry->value))
            offsets_add_topic(list, entry->value);
    if (!measure(reader, list, BRIEF_WAIT_MS, &(struct error){0}))
        return false;
    bool has_found = false;
    MAP_EACH(entry, &topics->by_table) {
        struct topic *topic = entry->value;
        if (!is_counted(topic) || topic->writers.offsets <= topic->writers.most_offsets)
            continue;
        has_found = topic->writers.has_others = true;
        topic_record_put(changes, topic);
    }
    return has_found;
}

void other_writers_save(struct topics *topics, bool closes, struct map *changes)
{
    MAP_EACH(entry, &topics->by_table) {
        struct topic *topic = entry->value;
        if (!topic->writers.last_transactions || (!closes && !topic->writers.is_closed))
            continue;
        topic->writers.is_closed = closes;
        topic_record_put(changes, topic);
    }
}
