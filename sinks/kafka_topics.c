#include "sinks/kafka_topics.h"

#include <ctype.h>

#include "cdc/base/clock.h"
#include "cdc/base/log.h"
#include "cdc/base/text.h"

enum { LONGEST_NAME = 249, CREATED_AT_ONCE = 200, CREATE_TIMEOUT_MS = 60000 };

/* A character that Kafka does not allow becomes an underscore. */
static char *topic_name(const char *job, const struct table *table)
{
    struct buffer wanted = {0}, name = {0};
    buffer_add_text(&wanted, job);
    if (table)
        buffer_printf(&wanted, ".%s.%s", table->db, table->name);
    for (const char *c = buffer_text(&wanted); *c && name.length < LONGEST_NAME;
         c += utf8_char_length(c))
        buffer_add(&name, isalnum((uint8_t)*c) || *c == '.' || *c == '-' ? c : "_", 1);
    buffer_free(&wanted);
    return buffer_take(&name);
}

static const char *id_of(const struct table *table)
{
    return table ? table->id : "the schema changes";
}

static bool register_table(struct topics *topics, const struct table *table, struct error *err)
{
    if (map_get(&topics->by_table, id_of(table)))
        return true;
    struct topic *topic = memory_zeroed(1, sizeof *topic);
    topic->name = topic_name(topics->client->job->name, table);
    map_put(&topics->by_table, id_of(table), topic);

    char *folded = string_copy(topic->name); /* a broker takes '.' and '_' for the same */
    for (char *dot = folded; (dot = strchr(dot, '.'));)
        *dot = '_';
    char *rival = map_put(&topics->owners, folded, string_copy(id_of(table)));
    bool ok = !rival || error_set(err, ERROR_SETUP,
                                  "%s and %s would share the topic %s. Leave one out with "
                                  "--exclude, and capture it in a job with another --name",
                                  rival, id_of(table), topic->name);
    free(rival);
    free(folded);
    return ok;
}

static bool has_leaders(const rd_kafka_metadata_topic_t *described)
{
    for (int i = 0; i < described->partition_cnt; i++)
        if (described->partitions[i].leader < 0)
            return false;
    return !described->err;
}

bool topics_refresh(struct topics *topics, struct error *err)
{
    const rd_kafka_metadata_t *metadata = kafka_client_metadata(topics->client, err);
    if (!metadata)
        return false;
    struct map described = {0};
    for (int i = 0; i < metadata->topic_cnt; i++)
        map_put(&described, metadata->topics[i].topic, &metadata->topics[i]);
    MAP_EACH(entry, &topics->by_table) {
        struct topic *topic = entry->value;
        const rd_kafka_metadata_topic_t *found = map_get(&described, topic->name);
        if (found && found->partition_cnt && (topic->partitions || has_leaders(found)))
            topic->partitions = found->partition_cnt;
    }
    map_free(&described, NULL);
    rd_kafka_metadata_destroy(metadata);
    return true;
}

static rd_kafka_NewTopic_t *describe_new(const struct sink_settings *sink, const char *name)
{
    enum { BROKER_DEFAULT = -1 };
    int partitions = (int)sink->topics.partitions, replicas = (int)sink->topics.replication_factor;
    rd_kafka_NewTopic_t *request =
        rd_kafka_NewTopic_new(name, partitions ? partitions : BROKER_DEFAULT,
                              replicas ? replicas : BROKER_DEFAULT, NULL, 0);
    MAP_EACH(setting, &sink->topics.config)
        rd_kafka_NewTopic_set_config(request, setting->key, setting->value);
    return request;
}

static bool check_created(rd_kafka_event_t *reply, struct error *err)
{
    if (rd_kafka_event_error(reply))
        return error_set(err, ERROR_TRANSIENT, "cannot create Kafka topics: %s. Check the brokers",
                         rd_kafka_event_error_string(reply));
    size_t count;
    const rd_kafka_topic_result_t **results =
        rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(reply), &count);
    for (size_t i = 0; i < count; i++) {
        rd_kafka_resp_err_t code = rd_kafka_topic_result_error(results[i]);
        const char *reason = rd_kafka_topic_result_error_string(results[i]);
        if (code && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
            return error_set(err, ERROR_SETUP,
                             "cannot create the topic %s (%s). Change sink.topics, or create it "
                             "yourself",
                             rd_kafka_topic_result_name(results[i]),
                             reason ? reason : rd_kafka_err2str(code));
    }
    return true;
}

static bool create(struct kafka_client *client, rd_kafka_NewTopic_t **requests, size_t count,
                   struct error *err)
{
    rd_kafka_queue_t *replies = rd_kafka_queue_new(client->producer);
    rd_kafka_CreateTopics(client->producer, requests, count, NULL, replies);
    rd_kafka_NewTopic_destroy_array(requests, count);
    rd_kafka_event_t *reply = rd_kafka_queue_poll(replies, -1); /* the request has a timeout */
    bool ok = check_created(reply, err);
    rd_kafka_event_destroy(reply);
    rd_kafka_queue_destroy(replies);
    return ok;
}

static bool create_missing(struct topics *topics, struct error *err)
{
    rd_kafka_NewTopic_t *requests[CREATED_AT_ONCE];
    size_t count = 0;
    for (size_t i = 0; i < topics->by_table.count; i++) {
        const struct topic *topic = topics->by_table.entries[i].value;
        if (!topic->partitions) {
            log_info("creating the topic %s", topic->name);
            requests[count++] = describe_new(&topics->client->job->sink, topic->name);
        }
        if (count == CREATED_AT_ONCE || (count && i + 1 == topics->by_table.count)) {
            if (!create(topics->client, requests, count, err))
                return false;
            count = 0;
        }
    }
    return true;
}

static const struct topic *first_missing(const struct topics *topics)
{
    MAP_EACH(entry, &topics->by_table)
        if (!((const struct topic *)entry->value)->partitions)
            return entry->value;
    return NULL;
}

bool topics_ensure(struct topics *topics, struct table *const *tables, size_t count,
                   struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (!register_table(topics, tables[i], err))
            return false;
    if (topics->client->job->sink.schema_changes && !register_table(topics, NULL, err))
        return false;
    if (!topics_refresh(topics, err) || !create_missing(topics, err))
        return false;
    int64_t deadline_ms = clock_steady_ms() + CREATE_TIMEOUT_MS;
    for (const struct topic *missing; (missing = first_missing(topics));) {
        if (clock_steady_ms() > deadline_ms)
            return error_set(err, ERROR_TRANSIENT,
                             "the topic %s has a partition without a leader. Check the brokers",
                             missing->name);
        if (!kafka_client_poll(topics->client, 20, err) || !topics_refresh(topics, err))
            return false;
    }
    return true;
}

struct topic *topics_get(struct topics *topics, struct table *table, struct error *err)
{
    if (!map_get(&topics->by_table, id_of(table)) && !topics_ensure(topics, &table, 1, err))
        return NULL;
    struct topic *topic = map_get(&topics->by_table, id_of(table));
    if (!topic->handle)
        topic->handle = rd_kafka_topic_new(topics->client->producer, topic->name, NULL);
    if (topic->handle)
        return topic;
    kafka_explain(rd_kafka_last_error(), topic->name, 0, err);
    return NULL;
}

static void topic_free(void *value)
{
    struct topic *topic = value;
    if (topic->handle)
        rd_kafka_topic_destroy(topic->handle);
    free(topic->name);
    free(topic);
}

void topics_free(struct topics *topics)
{
    map_free(&topics->by_table, topic_free);
    map_free(&topics->owners, free);
}
