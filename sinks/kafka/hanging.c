#include "sinks/kafka/hanging.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "sinks/kafka/other_writers.h"
#include "sinks/kafka/topic_record.h"
#include "sinks/kafka/transaction.h"

/* Another producer's transaction usually ends within the first of these times. */
enum { PATIENCE_MS = 3000, PAUSE_MS = 100 };

/* Removes the partitions in which every record before the listed offset is committed or aborted. */
static bool remove_stable(struct kafka_client *client, rd_kafka_topic_partition_list_t *ends,
                          struct error *err)
{
    rd_kafka_topic_partition_list_t *stable = rd_kafka_topic_partition_list_copy(ends);
    for (int i = 0; i < stable->cnt; i++)
        stable->elems[i].offset = RD_KAFKA_OFFSET_END;
    bool ok = offsets_ask_stable(client, stable, err);
    for (int i = ends->cnt; ok && i--;) {
        const rd_kafka_topic_partition_t *end = &ends->elems[i];
        if (rd_kafka_topic_partition_list_find(stable, end->topic, end->partition)->offset >=
            end->offset)
            rd_kafka_topic_partition_list_del_by_idx(ends, i);
    }
    rd_kafka_topic_partition_list_destroy(stable);
    return ok;
}

/* Leaves only those partitions in the list in which a transaction stays open. */
static bool keep_hanging(struct hanging *hanging, struct error *err)
{
    struct kafka_client *client = hanging->topics->client;
    rd_kafka_topic_partition_list_t *list = hanging->partitions;
    bool ok = offsets_ask(hanging->reader, list, KAFKA_REQUEST_TIMEOUT_MS, err) &&
              remove_stable(client, list, err);
    for (int64_t deadline_ms = clock_steady_ms() + PATIENCE_MS;
         ok && list->cnt && clock_steady_ms() < deadline_ms;)
        ok = cancel_sleep(client->cancel, PAUSE_MS, err) && remove_stable(client, list, err);
    for (int i = 0; ok && i < list->cnt; i++)
        log_warning("the brokers have left a transaction open in partition %d of the topic %s, as "
                    "some versions of Kafka do while a partition has no leader",
                    list->elems[i].partition, list->elems[i].topic);
    return ok;
}

/* A partition gets a marker only if the transaction writes to it. */
bool hanging_abort(struct hanging *hanging, uint64_t transaction, struct error *err)
{
    struct kafka_client *client = hanging->topics->client;
    const rd_kafka_topic_partition_list_t *list = hanging->partitions;
    bool ok = true;
    for (int i = 0; ok && list && i < list->cnt; i++) {
        struct topic *topic = list->elems[i].opaque;
        int32_t partition = list->elems[i].partition;
        bool needs_key = topic->is_state || topic->is_compacted || topic->hides_policy;
        if (partition < topic->used_partitions)
            other_writers_count(topic, partition, transaction);
        ok = topics_open(hanging->topics, topic, err) &&
             kafka_transaction_begin(client, topic->name, err) &&
             kafka_client_produce(
                 client, &(struct message){topic->handle, partition, .key = needs_key ? "" : NULL},
                 err);
    }
    hanging_free(hanging);
    return ok && (!client->in_transaction ||
                  (kafka_client_drain(client, err) && kafka_transaction_abort(client, err)));
}

bool hanging_abort_in_state(struct hanging *hanging, struct error *err)
{
    struct topic *topic = topics_get_state(hanging->topics, err);
    if (!topic)
        return false;
    hanging->is_search_due = true;
    hanging->partitions = rd_kafka_topic_partition_list_new(1);
    offsets_add_partitions(hanging->partitions, topic, !topic->is_new);
    if (!keep_hanging(hanging, err))
        return false;
    hanging->was_in_state = hanging->partitions->cnt > 0;
    return hanging_abort(hanging, 0, err);
}

/* Returns how many of the topic's partitions the job may have written to, and no other producer. */
static int32_t count_own_partitions(const struct topic *topic, const struct map *saved)
{
    cJSON *record = topic_record_parse(saved, topic);
    bool is_own = topic->exists && !topic->is_lost && !topic->is_state &&
                  (!topic->is_named_by_user || (record && !json_get_bool(record, "shared")));
    int32_t count = record ? (int32_t)json_get_u64(record, "partitions") : topic->partitions;
    cJSON_Delete(record);
    return is_own ? count : 0;
}

/* No repair brings an outbox's events back, so those are left for the next commit. */
static bool spare_events(rd_kafka_topic_partition_list_t *list)
{
    int count = list->cnt;
    for (int i = count; i--;)
        if (((const struct topic *)list->elems[i].opaque)->is_for_events)
            rd_kafka_topic_partition_list_del_by_idx(list, i);
    return list->cnt < count;
}

bool hanging_find(struct hanging *hanging, const struct map *saved, struct table_plan *table_plan,
                  struct error *err)
{
    if (!hanging->is_search_due)
        return true;
    hanging->is_search_due = false;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);
    hanging->partitions = list;
    MAP_EACH(entry, &hanging->topics->by_table)
        offsets_add_partitions(list, entry->value, count_own_partitions(entry->value, saved));
    if (!keep_hanging(hanging, err))
        return false;
    bool has_events = spare_events(list);
    struct map names = {0};
    for (int i = 0; i < list->cnt; i++)
        map_put(&names, list->elems[i].topic, list);
    for (size_t i = 0; i < table_plan->count; i++) {
        struct planned_table *planned = &table_plan->items[i];
        const struct topic *topic = topics_find(hanging->topics, planned->table);
        if (planned->loss ||
            !(hanging->was_in_state || (topic ? map_get(&names, topic->name) != NULL : has_events)))
            continue;
        planned->loss = "the brokers have ended a transaction in only some of its partitions";
        planned->has_other_rows = true;
    }
    map_free(&names, NULL);
    return true;
}

void hanging_free(struct hanging *hanging)
{
    if (hanging->partitions)
        rd_kafka_topic_partition_list_destroy(hanging->partitions);
    hanging->partitions = NULL;
}
