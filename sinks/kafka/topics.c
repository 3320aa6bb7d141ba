#include "sinks/kafka/topics.h"

#include "cdc/base/clock.h"
#include "cdc/base/log.h"
#include "cdc/base/number.h"
#include "cdc/base/text.h"

enum { CREATED_AT_ONCE = 200, CREATE_TIMEOUT_MS = 60000 };

#define STATE_ID "the job's state"

static const char *id_of(const struct table *table)
{
    return !table ? "the schema changes" : table->topic ? table->topic : table->id;
}

/* Or NULL. */
static struct topic *find(const struct topics *topics, const char *id)
{
    struct topic *topic = map_get(&topics->by_table, id);
    return topic ? topic : map_get(&topics->aliases, id);
}

/* Sharing is what a rewrite is for. */
static bool register_name(struct topics *topics, const char *id, const char *name,
                          bool is_rewritten, struct error *err)
{
    char *folded = string_copy(name); /* a broker takes '.' and '_' for the same */
    for (char *dot = folded; (dot = strchr(dot, '.'));)
        *dot = '_';
    const char *rival = map_get(&topics->owners, folded);
    struct topic *topic = rival ? find(topics, rival) : memory_zeroed(1, sizeof *topic);
    if (!rival) {
        *topic = (struct topic){.name = string_copy(name), .is_rewritten = is_rewritten};
        map_put(&topics->owners, folded, string_copy(id));
    }
    free(folded);
    if (rival && (!text_equal(topic->name, name) || !(is_rewritten || topic->is_rewritten)))
        return error_set(err, ERROR_SETUP,
                         "%s and %s would share the topic %s. Give one another name in routes",
                         rival, id, name);
    map_put(rival ? &topics->aliases : &topics->by_table, id, topic);
    return true;
}

static bool register_table(struct topics *topics, const struct table *table, struct error *err)
{
    const struct job *job = topics->client->job;
    if (find(topics, id_of(table)))
        return true;
    char *name = topic_of(job->name, table);
    bool is_for_letters = table && !table->id;
    char *rewritten = is_for_letters ? NULL : topic_rewrite_all(&job->sink.topics.rewrites, name);
    bool ok =
        register_name(topics, id_of(table), rewritten ? rewritten : name, rewritten != NULL, err);
    free(rewritten);
    free(name);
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
        topic->exists |= found != NULL;
        if (found && found->partition_cnt && (topic->partitions || has_leaders(found)))
            topic->partitions = found->partition_cnt;
    }
    map_free(&described, NULL);
    rd_kafka_metadata_destroy(metadata);
    return true;
}

static rd_kafka_NewTopic_t *describe_new(const struct kafka_client *client, const char *name)
{
    enum { BROKER_DEFAULT = -1 };
    const struct sink_settings *sink = &client->job->sink;
    bool is_state = text_equal(name, client->state_name);
    int partitions = is_state ? 1 : (int)sink->topics.partitions,
        replicas = (int)sink->topics.replication_factor;
    rd_kafka_NewTopic_t *request =
        rd_kafka_NewTopic_new(name, partitions ? partitions : BROKER_DEFAULT,
                              replicas ? replicas : BROKER_DEFAULT, NULL, 0);
    if (is_state) { /* only closed segments are compacted, and each start reads it all */
        rd_kafka_NewTopic_set_config(request, "cleanup.policy", "compact");
        rd_kafka_NewTopic_set_config(request, "segment.bytes", "52428800");
        rd_kafka_NewTopic_set_config(request, "segment.ms", "3600000");
        return request;
    }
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

bool topics_create(struct topics *topics, rd_kafka_NewTopic_t **requests, size_t count,
                   struct error *err)
{
    struct kafka_client *client = topics->client;
    rd_kafka_AdminOptions_t *options =
        rd_kafka_AdminOptions_new(client->producer, RD_KAFKA_ADMIN_OP_CREATETOPICS);
    rd_kafka_AdminOptions_set_validate_only(options, topics->only_asks, NULL, 0);
    rd_kafka_queue_t *replies = rd_kafka_queue_new(client->producer);
    rd_kafka_CreateTopics(client->producer, requests, count, options, replies);
    rd_kafka_AdminOptions_destroy(options);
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
        if (!topic->exists) {
            if (!topics->only_asks)
                log_info("creating the topic %s", topic->name);
            requests[count++] = describe_new(topics->client, topic->name);
        }
        if (count == CREATED_AT_ONCE || (count && i + 1 == topics->by_table.count)) {
            if (!topics_create(topics, requests, count, err))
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

/* It stands for errorLimit.topic. */
static struct table dead_letters(const struct topics *topics)
{
    return (struct table){.topic = topics->client->job->error_limit.topic};
}

static bool provide(struct topics *topics, struct table *const *tables, size_t count,
                    struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (!register_table(topics, tables[i], err))
            return false;
    if (topics->client->job->sink.schema_changes && !register_table(topics, NULL, err))
        return false;
    struct table letters = dead_letters(topics);
    return (!letters.topic || register_table(topics, &letters, err)) &&
           topics_refresh(topics, err) && create_missing(topics, err);
}

void topics_vet(struct topics *topics, struct table *const *tables, size_t count,
                struct findings *findings)
{
    struct error err;
    topics->only_asks = true;
    if (!findings_judge(findings, "Kafka", provide(topics, tables, count, &err), &err, NULL))
        return;
    MAP_EACH(entry, &topics->by_table) {
        const struct topic *topic = entry->value;
        if (topic->exists && !topic->partitions)
            findings_add(findings, VERDICT_FAIL, topic->name,
                         "the topic %s has a partition without a leader, or the user may not see "
                         "it. Check the brokers and its ACLs",
                         topic->name);
        else
            findings_add(findings, VERDICT_PASS, topic->name, "the topic %s",
                         topic->exists ? "exists" : "can be created");
    }
}

/* For rd_kafka_event_destroy. */
static rd_kafka_event_t *describe_configs(const struct kafka_client *client, char *const *names,
                                          size_t count)
{
    rd_kafka_ConfigResource_t *requests[CREATED_AT_ONCE];
    for (size_t i = 0; i < count; i++)
        requests[i] = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, names[i]);
    rd_kafka_queue_t *replies = rd_kafka_queue_new(client->producer);
    rd_kafka_DescribeConfigs(client->producer, requests, count, NULL, replies);
    rd_kafka_ConfigResource_destroy_array(requests, count);
    rd_kafka_event_t *reply = rd_kafka_queue_poll(replies, -1); /* the request has a timeout */
    rd_kafka_queue_destroy(replies);
    return reply;
}

/* NULL if the user may not ask. */
static const char *config_of(rd_kafka_event_t *reply, const char *topic, const char *name)
{
    size_t count = 0, entry_count = 0;
    const rd_kafka_ConfigResource_t **described =
        rd_kafka_event_error(reply) ? NULL
                                    : rd_kafka_DescribeConfigs_result_resources(
                                          rd_kafka_event_DescribeConfigs_result(reply), &count);
    const rd_kafka_ConfigEntry_t **entries = NULL;
    for (size_t i = 0; i < count && !entries; i++)
        if (text_equal(rd_kafka_ConfigResource_name(described[i]), topic))
            entries = rd_kafka_ConfigResource_configs(described[i], &entry_count);
    for (size_t i = 0; entries && i < entry_count; i++)
        if (text_equal(rd_kafka_ConfigEntry_name(entries[i]), name))
            return rd_kafka_ConfigEntry_value(entries[i]);
    return NULL;
}

/* One message that a broker refuses would abort the whole transaction. Gives whether any are left.
 */
static bool measure_some(struct topics *topics)
{
    struct topic *asked[CREATED_AT_ONCE];
    char *names[CREATED_AT_ONCE];
    size_t count = 0;
    MAP_EACH(entry, &topics->by_table) {
        struct topic *topic = entry->value;
        if (topic->is_measured || count == CREATED_AT_ONCE || text_equal(entry->key, STATE_ID))
            continue;
        topic->is_measured = true;
        names[count] = topic->name;
        asked[count++] = topic;
    }
    if (!count)
        return false;
    rd_kafka_event_t *reply = describe_configs(topics->client, names, count);
    for (size_t i = 0; i < count; i++) {
        const char *most = config_of(reply, names[i], "max.message.bytes");
        parse_unsigned(
            most ? most : map_get(&topics->client->job->sink.topics.config, "max.message.bytes"),
            &asked[i]->most_bytes);
    }
    rd_kafka_event_destroy(reply);
    return true;
}

bool topics_ensure(struct topics *topics, struct table *const *tables, size_t count,
                   struct error *err)
{
    if (!provide(topics, tables, count, err))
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
    while (measure_some(topics))
        continue;
    return true;
}

static struct topic *with_handle(struct topics *topics, struct topic *topic, struct error *err)
{
    if (!topic->handle)
        topic->handle = rd_kafka_topic_new(topics->client->producer, topic->name, NULL);
    if (topic->handle)
        return topic;
    kafka_explain(rd_kafka_last_error(), topic->name, 0, err);
    return NULL;
}

struct topic *topics_get(struct topics *topics, struct table *table, struct error *err)
{
    if (!find(topics, id_of(table)) && !topics_ensure(topics, &table, 1, err))
        return NULL;
    return with_handle(topics, find(topics, id_of(table)), err);
}

struct topic *topics_get_dead_letters(struct topics *topics, struct error *err)
{
    struct table letters = dead_letters(topics);
    return topics_get(topics, &letters, err);
}

bool topics_find_state(struct topics *topics, bool *exists, struct error *err)
{
    struct topic *topic = memory_zeroed(1, sizeof *topic);
    topic->name = string_copy(topics->client->state_name);
    map_put(&topics->by_table, STATE_ID, topic);
    bool ok = topics_refresh(topics, err);
    *exists = topic->exists;
    return ok;
}

struct topic *topics_get_state(struct topics *topics, struct error *err)
{
    struct topic *topic = map_get(&topics->by_table, STATE_ID);
    return topic->partitions || topics_ensure(topics, NULL, 0, err)
               ? with_handle(topics, topic, err)
               : NULL;
}

bool topics_check_compacted(struct topics *topics, struct error *err)
{
    struct kafka_client *client = topics->client;
    rd_kafka_event_t *reply = describe_configs(client, &client->state_name, 1);
    const char *policy = config_of(reply, client->state_name, "cleanup.policy");
    bool ok = !policy || text_equal(policy, "compact") ||
              error_set(err, ERROR_SETUP,
                        "the topic %s holds the job's state, and would delete it with age. Set its "
                        "cleanup.policy to compact",
                        client->state_name);
    rd_kafka_event_destroy(reply);
    return ok;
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
    map_free(&topics->aliases, NULL);
    map_free(&topics->owners, free);
}
