/* kafka.c: the sink that writes a topic for each table, keyed by the row's key.
 *
 * With exactly-once delivery, a checkpoint is a Kafka transaction that holds the events and the
 * job's state (see state.h). With at-least-once delivery, a checkpoint waits until the brokers have
 * acknowledged every message before it, and the state is only in its directory. */
#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/number.h"
#include "common/config/settings.h"
#include "common/config/url.h"
#include "common/model/records.h"
#include "common/state/lookup.h"
#include "common/state/state.h"
#include "sinks/format/encoder.h"
#include "sinks/kafka/event_topics.h"
#include "sinks/kafka/hanging.h"
#include "sinks/kafka/keyless.h"
#include "sinks/kafka/other_writers.h"
#include "sinks/kafka/partitions.h"
#include "sinks/kafka/state.h"
#include "sinks/kafka/topic_record.h"
#include "sinks/kafka/topic_watch.h"
#include "sinks/kafka/transaction.h"

/* The brokers finish a commit after they have answered it. They refuse a transaction that begins
 * meanwhile, and the library then waits 20 ms. */
enum { REST_MS = 8 };

struct kafka_sink {
    struct sink sink;
    struct kafka_client client;
    struct topics topics;
    struct kafka_state state;
    struct map topic_records; /* from the directory, if the state is not in Kafka */
    struct topic_watch watch;
    struct hanging hanging;
    bool is_flushed; /* the next commit is a checkpoint */
    partitioner *partition_of;
    struct encoder *encoder;
    struct record_writer records;
    struct buffer key, value, headers;
    struct topic *topic; /* of `table`, cached within one write; or NULL */
    const struct table *table;
    uint64_t value_bytes; /* produced so far */
    uint64_t checkpoint;  /* numbers the checkpoints, for topic.used_in */
    struct load load;     /* since the last checkpoint */
};

/* What the protocol adds to a batch, with room for compression's frame; and to each message. */
enum { BATCH_OVERHEAD = 96, MESSAGE_OVERHEAD = 36 };

static uint64_t message_bytes(const struct kafka_sink *kafka)
{
    return kafka->key.length + kafka->value.length + kafka->headers.length + MESSAGE_OVERHEAD;
}

/* The size is judged before compression, so that it does not depend on neighbouring messages. */
static bool check_size(const struct kafka_sink *kafka, const struct topic *topic, struct error *err)
{
    const struct kafka_client *client = &kafka->client;
    uint64_t bytes = message_bytes(kafka);
    const char *setting = bytes > client->message_bytes ? "message.max.bytes in sink.properties"
                          : bytes > client->queue_bytes
                              ? "queue.buffering.max.kbytes in sink.properties"
                          : topic->most_bytes && bytes + BATCH_OVERHEAD > topic->most_bytes
                              ? "the topic's max.message.bytes"
                              : NULL;
    return !setting || error_dirty(err, "too-large",
                                   "its message has %" PRIu64
                                   " bytes, which is too large for the topic %s. Raise %s",
                                   bytes, topic->name, setting);
}

/* A topic's size limit applies to a whole batch of messages, and the library does not know it. So
 * the producer is drained before a batch could exceed it. */
static bool keep_batch_small(struct kafka_sink *kafka, struct topic *topic, struct error *err)
{
    if (!topic->most_bytes || topic->most_bytes >= kafka->client.batch_bytes)
        return true;
    uint64_t bytes = message_bytes(kafka);
    if ((topic->unsent_bytes += bytes) + BATCH_OVERHEAD <= topic->most_bytes)
        return true;
    topic->unsent_bytes = bytes;
    return kafka_client_drain(&kafka->client, err);
}

/* An empty key or value is a null one, unless the address says otherwise. */
static bool produce(struct kafka_sink *kafka, struct topic *topic, int32_t partition,
                    const struct address *address, struct error *err)
{
    if (!check_size(kafka, topic, err) || !keep_batch_small(kafka, topic, err))
        return false;
    const struct buffer *key = &kafka->key, *value = &kafka->value;
    struct message message = {topic->handle,
                              partition,
                              key->length              ? key->data
                              : address->has_empty_key ? ""
                                                       : NULL,
                              key->length,
                              value->length              ? value->data
                              : address->has_empty_value ? ""
                                                         : NULL,
                              value->length,
                              kafka->headers.data,
                              kafka->headers.length,
                              address->time_ms};
    kafka->value_bytes += value->length;
    kafka->load.bytes += key->length + value->length + kafka->headers.length;
    kafka->load.messages++;
    other_writers_count(topic, partition, kafka->sink.exactly_once ? kafka->checkpoint : 0);
    return kafka_client_produce(&kafka->client, &message, err);
}

/* A truncate goes to every partition, because each one's reader has rows to forget, and needs to
 * know at which point. */
static bool produce_everywhere(struct kafka_sink *kafka, struct topic *topic,
                               const struct address *address, struct error *err)
{
    for (int32_t partition = 0; partition < topic->used_partitions; partition++)
        if (!produce(kafka, topic, partition, address, err))
            return false;
    return true;
}

/* Readies a topic for a message. Fails if the topic is NULL, as after a failed lookup. */
static bool enter(struct kafka_sink *kafka, struct topic *topic, struct error *err)
{
    if (topic && !topic->used_partitions && !topic_watch_add(&kafka->watch, topic, err))
        return false;
    if (topic && topic->used_in != kafka->checkpoint) {
        topic->used_in = kafka->checkpoint;
        topic->wants_probe = !topic->probe.offset;
        kafka->load.partitions += (uint64_t)topic->used_partitions;
    }
    return topic &&
           (!kafka->sink.exactly_once || kafka_transaction_begin(&kafka->client, topic->name, err));
}

static int32_t partition_of_key(const struct kafka_sink *kafka, const struct topic *topic)
{
    return kafka->partition_of(topic->handle, kafka->key.data, kafka->key.length,
                               topic->used_partitions, NULL, NULL);
}

static bool turn_to(struct kafka_sink *kafka, struct table *table, struct error *err)
{
    if (kafka->topic && kafka->table == table)
        return true;
    kafka->topic = topics_get(&kafka->topics, table, err);
    kafka->table = table;
    return enter(kafka, kafka->topic, err);
}

/* Sends an event of an outbox. Its row is at fault if its topic cannot take it. */
static bool send_event(struct kafka_sink *kafka, const struct address *address, struct error *err)
{
    struct topic *topic = event_topics_get(&kafka->topics, address->topic, err);
    if (!enter(kafka, topic, err))
        return false;
    bool has_key = kafka->key.length || address->has_empty_key;
    if (!has_key && topic->is_compacted)
        return error_dirty(err, "topic",
                           "its key is NULL, and its topic is compacted. Set that topic's "
                           "cleanup.policy to delete");
    if (address->spread != SPREAD_AS_TOLD)
        return produce(kafka, topic, has_key ? partition_of_key(kafka, topic) : 0, address, err);
    return address->hash < (uint32_t)topic->partitions
               ? produce(kafka, topic, (int32_t)address->hash, address, err)
               : error_dirty(err, "topic",
                             "it names a partition beyond the %d of its topic. Add partitions, and "
                             "start the job again",
                             topic->partitions);
}

static bool send_message(struct record_writer *records, const struct address *address,
                         struct error *err)
{
    struct kafka_sink *kafka = (void *)((char *)records - offsetof(struct kafka_sink, records));
    if (address->topic)
        return send_event(kafka, address, err);
    if (!turn_to(kafka, address->table, err))
        return false;
    struct topic *topic = kafka->topic;
    if (!kafka->key.length && topic->is_compacted)
        return keyless_refuse(kafka->client.job, topic, address->table, err);
    if (address->spread == SPREAD_EVERYWHERE)
        return produce_everywhere(kafka, topic, address, err);
    bool by_key = address->spread == SPREAD_BY_KEY && kafka->key.length;
    return produce(kafka, topic,
                   by_key ? partition_of_key(kafka, topic)
                          : abs((int32_t)address->hash % topic->used_partitions),
                   address, err);
}

static bool beat(struct kafka_sink *kafka, enum commit_hint *commit_hint, struct error *err)
{
    uint64_t before = kafka->load.messages;
    kafka->topic = NULL;
    bool ok = encoder_beat(kafka->encoder, &kafka->records, err);
    if (kafka->load.messages > before)
        *commit_hint = HINT_COMMIT;
    return ok;
}

static bool kafka_write(struct sink *sink, const struct batch *batch, struct write_result *result,
                        struct error *err)
{
    struct kafka_sink *kafka = (struct kafka_sink *)sink;
    kafka->topic = NULL;
    encoder_start_batch(kafka->encoder, clock_wall_ms());
    uint64_t bytes_before = kafka->value_bytes;
    const struct change *change = batch->changes, *end = change + batch->count;
    while (change < end && encoder_emit(kafka->encoder, change, &kafka->records, err))
        change++;
    if (change < end && change_is_row(change))
        result->refused = change;
    /* The new definition's first row may stop the job, which must not take back what precedes it.
     */
    if (batch->count && batch->changes->op == OP_SCHEMA &&
        job_format_reads_schema_changes(kafka->client.job))
        result->commit_hint = HINT_COMMIT;
    bool ok = change == end && beat(kafka, &result->commit_hint, err) &&
              topic_watch_look(&kafka->watch, &result->commit_hint, err) &&
              kafka_client_throttle(&kafka->client, &kafka->load, err);
    result->bytes = kafka->value_bytes - bytes_before;
    return ok;
}

static bool kafka_dead_letter(struct sink *sink, int64_t id, const struct buffer *json,
                              struct error *err)
{
    struct kafka_sink *kafka = (struct kafka_sink *)sink;
    struct topic *topic = topics_get_dead_letters(&kafka->topics, err);
    record_writer_begin(&kafka->records);
    buffer_printf(&kafka->key, "{\"id\":%" PRId64 "}", id);
    buffer_add(&kafka->value, json->data, json->length);
    return enter(kafka, topic, err) &&
           produce(kafka, topic, partition_of_key(kafka, topic), &(struct address){0}, err);
}

/* Returns those of the plan's tables that have a topic, as an array for the caller to free. */
static struct table **tables_of(const struct job *job, const struct table_plan *table_plan,
                                size_t *count)
{
    struct table **tables = memory_zeroed(table_plan->count, sizeof(struct table *));
    for (size_t i = 0; i < table_plan->count; i++)
        if (!job_has_outbox(job, table_plan->items[i].table))
            tables[(*count)++] = table_plan->items[i].table;
    return tables;
}

static void kafka_validate(struct sink *sink, const struct table_plan *table_plan,
                           struct source *source, bool is_thorough, struct findings *findings)
{
    (void)source;
    struct kafka_sink *kafka = (struct kafka_sink *)sink;
    if (!is_thorough) /* a run is about to do each of these steps for real */
        return;
    struct error err;
    size_t count = 0;
    struct table **tables = tables_of(kafka->client.job, table_plan, &count);
    findings_add(findings, VERDICT_PASS, "Kafka", "connected to the %s", kafka->client.identity);
    topics_validate(&kafka->topics, tables, count, findings);
    keyless_validate(&kafka->topics, tables, count, findings);
    free(tables);
    encoder_validate(kafka->encoder, table_plan, findings);
    if (sink->exactly_once)
        findings_judge(findings, "Kafka", kafka_transactions_init(&kafka->client, &err), &err,
                       "the brokers give transactions");
}

static bool kafka_find_lost(struct sink *sink, struct table_plan *table_plan, struct error *err)
{
    struct kafka_sink *kafka = (struct kafka_sink *)sink;
    return topic_watch_find_lost(&kafka->watch, table_plan, err) &&
           hanging_find(&kafka->hanging, kafka->watch.saved, table_plan, err);
}

static bool kafka_prepare(struct sink *sink, const struct table_plan *table_plan, struct error *err)
{
    return topic_watch_prepare(&((struct kafka_sink *)sink)->watch, table_plan, err);
}

static bool listen_to_brokers(struct kafka_sink *kafka, struct error *err)
{
    return (!kafka->sink.exactly_once || kafka_state_check_owner(&kafka->state, err)) &&
           kafka_client_poll(&kafka->client, 0, err);
}

static bool kafka_idle(struct sink *sink, enum commit_hint *commit_hint, struct error *err)
{
    struct kafka_sink *kafka = (struct kafka_sink *)sink;
    kafka_client_look_for_brokers(&kafka->client);
    struct kafka_reader *reader = &kafka->state.log.reader;
    if (sink->exactly_once && kafka_reader_is_deleted(reader))
        return kafka_reader_explain(reader, RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, err);
    if (sink->exactly_once && kafka_state_needs_repair(&kafka->state))
        *commit_hint = HINT_COMMIT;
    return listen_to_brokers(kafka, err) && topic_watch_look(&kafka->watch, commit_hint, err) &&
           beat(kafka, commit_hint, err);
}

static bool kafka_flush(struct sink *sink, struct flush *flush, struct error *err)
{
    enum { STEP_MS = 100 };
    struct kafka_sink *kafka = (struct kafka_sink *)sink;
    struct kafka_client *client = &kafka->client;
    kafka->topic = NULL;
    if (flush->is_between_transactions && !encoder_conclude(kafka->encoder, &kafka->records, err))
        return false;
    /* Ends at the latest when message.timeout.ms fails a message. */
    while (!sink->exactly_once &&
           rd_kafka_flush(client->producer, STEP_MS) != RD_KAFKA_RESP_ERR_NO_ERROR)
        if (!listen_to_brokers(kafka, err))
            return false;
    if (!topic_watch_flush(&kafka->watch, flush, err))
        return false;
    if (!sink->exactly_once)
        topic_records_copy(&kafka->topic_records, &flush->records);
    kafka->checkpoint++;
    kafka->is_flushed = true;
    kafka->load = (struct load){0};
    sink_save_identity(flush->checkpoint, client->identity);
    if (!map_get(&client->job->sink.properties, "security.protocol"))
        json_put_string(flush->checkpoint, CHECKPOINT_OPEN_URL, client->job->sink.url);
    encoder_save(kafka->encoder, flush->checkpoint);
    return listen_to_brokers(kafka, err);
}

static bool kafka_recall(struct sink *sink, struct map *records, struct error *err)
{
    return kafka_state_recall(&((struct kafka_sink *)sink)->state, records, err);
}

static bool kafka_claim(struct sink *sink, struct map *records, struct error *err)
{
    struct kafka_sink *kafka = (struct kafka_sink *)sink;
    if (!kafka_transactions_init(&kafka->client, err) ||
        !hanging_abort_in_state(&kafka->hanging, err) ||
        !kafka_state_claim(&kafka->state, records, err))
        return false;
    cJSON *checkpoint = records_parse(records, RECORD_SINK);
    if (checkpoint)
        encoder_restore(kafka->encoder, checkpoint);
    cJSON_Delete(checkpoint);
    return true;
}

static bool kafka_commit(struct sink *sink, const struct map *records, struct error *err)
{
    struct kafka_sink *kafka = (struct kafka_sink *)sink;
    /* The first checkpoint has the records of the tables that a hanging transaction made stale. */
    bool is_checkpoint = kafka->is_flushed;
    kafka->is_flushed = false;
    return kafka_state_commit(&kafka->state, records, err) &&
           (!is_checkpoint || hanging_abort(&kafka->hanging, kafka->checkpoint++, err));
}

static void kafka_close(struct sink *sink)
{
    struct kafka_sink *kafka = (struct kafka_sink *)sink;
    const atomic_bool *is_away = kafka->client.is_away;
    /* A fenced producer gets any of several errors, some vague. But it can never abort, so a failed
     * abort is the sign to go by. */
    if (!kafka_transaction_abandon(&kafka->client) && !(is_away && *is_away))
        ownership_suspect_fence(kafka->state.log.ownership);
    kafka_state_close(&kafka->state);
    hanging_free(&kafka->hanging);
    topic_watch_close(&kafka->watch);
    topics_free(&kafka->topics);
    kafka_client_close(&kafka->client);
    map_free(&kafka->topic_records, free);
    encoder_free(kafka->encoder);
    buffer_free(&kafka->key);
    buffer_free(&kafka->value);
    buffer_free(&kafka->headers);
    free(kafka);
}

static struct sink *kafka_sink_open(const struct sink_request *request, struct error *err)
{
    static const struct sink_state_store state_store = {
        .recall = kafka_recall, .claim = kafka_claim, .commit = kafka_commit};
    static const struct sink_ops ops = {.write = kafka_write,
                                        .flush = kafka_flush,
                                        .close = kafka_close,
                                        .state_store = &state_store,
                                        .validate = kafka_validate,
                                        .find_lost = kafka_find_lost,
                                        .prepare = kafka_prepare,
                                        .idle = kafka_idle,
                                        .dead_letter = kafka_dead_letter};
    bool is_transactional = sink_holds_state(request->job);
    struct kafka_sink *kafka = memory_zeroed(1, sizeof *kafka);
    kafka->sink = (struct sink){.ops = &ops,
                                .has_state_store = is_transactional,
                                .exactly_once = is_transactional,
                                .rest_ms = is_transactional ? REST_MS : 0};
    kafka_state_init(&kafka->state, &kafka->topics, request);
    if (!kafka->sink.exactly_once && request->records)
        topic_records_copy(&kafka->topic_records, request->records);
    kafka->checkpoint = 1;
    kafka->topics.client = &kafka->client;
    kafka->watch = (struct topic_watch){.topics = &kafka->topics,
                                        .reader = {.client = &kafka->client},
                                        .saved = is_transactional ? &kafka->state.log.set.records
                                                                  : &kafka->topic_records};
    kafka->hanging = (struct hanging){&kafka->topics, .reader = &kafka->watch.reader};
    kafka->records = (struct record_writer){.value = &kafka->value,
                                            .key = &kafka->key,
                                            .headers = &kafka->headers,
                                            .send = send_message};
    struct kafka_client_options options = {.job = request->job,
                                           .cancel = request->cancel,
                                           .is_away = request->is_away,
                                           .is_transactional = is_transactional,
                                           .is_trial = request->is_trial};
    if (kafka_client_open(&kafka->client, &options, err) &&
        sink_check_identity(request, kafka->client.identity, err) &&
        (kafka->encoder =
             encoder_open(request->job, &kafka->sink, request->checkpoint, request->cancel, err))) {
        /* The last quarter is left for sending what is queued, and for the commit. */
        kafka->sink.longest_transaction_ms = kafka->client.transaction_timeout_ms / 4 * 3;
        kafka->sink.longest_transaction_remedy = "Raise transaction.timeout.ms in sink.properties";
        kafka->partition_of = partitioner_named(kafka->client.partitioner);
        return &kafka->sink;
    }
    kafka_close(&kafka->sink);
    return NULL;
}

static bool read_url(struct sink_settings *sink, const char *rest, struct error *err)
{
    if (strpbrk(rest, "@/?"))
        return error_set(err, ERROR_SETUP,
                         "--sink (sink.url) takes only brokers after kafka://. Credentials go in "
                         "sink.properties, and topics are named after --name and the tables");
    return url_read_target(sink, rest, err);
}

static bool holds_state(const struct job *job)
{
    return job->sink.delivery == DELIVERY_EXACTLY_ONCE;
}

static void enable_state(struct job *job)
{
    job->sink.delivery = DELIVERY_EXACTLY_ONCE;
    free(map_remove(&job->sink.properties, "acks"));
    free(map_remove(&job->sink.properties, "request.required.acks"));
    free(map_remove(&job->sink.properties, "enable.idempotence"));
}

static uint64_t state_record_bytes(const struct job *job)
{
    enum { MESSAGE_BYTES = 1000000, MARGIN_BYTES = 400 };
    uint64_t most;
    if (!parse_unsigned(map_get(&job->sink.properties, "message.max.bytes"), &most) ||
        most > MESSAGE_BYTES)
        most = MESSAGE_BYTES;
    return most - MARGIN_BYTES;
}

static bool uses_system_authorities(const struct job *job)
{
    return map_get(&job->sink.properties, "security.protocol") != NULL;
}

const struct sink_type kafka_sink_type = {.schemes = {"kafka://"},
                                          .read_url = read_url,
                                          .audiences = 1 << FOR_EVENTS | 1 << FOR_KAFKA |
                                                       1 << FOR_STATE_HOLDERS,
                                          .open = kafka_sink_open,
                                          .holds_state = holds_state,
                                          .enable_state = enable_state,
                                          .state_record_bytes = state_record_bytes,
                                          .uses_system_authorities = uses_system_authorities,
                                          .sends_messages = true,
                                          .serves_groups = true};
