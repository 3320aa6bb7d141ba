#include "common/kafka/client.h"

#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/kafka/acl.h"
#include "common/kafka/config.h"
#include "common/kafka/error_class.h"
#include "common/kafka/oauth.h"
#include "common/model/password_command.h"

bool kafka_explain(rd_kafka_resp_err_t code, const char *topic, size_t bytes, struct error *err)
{
    if (code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE)
        return error_set(err, ERROR_FATAL,
                         "an event of %zu bytes is too large for the topic %s. Raise "
                         "message.max.bytes in sink.properties and the topic's max.message.bytes, "
                         "and run the job again",
                         bytes, topic);
    if (code == RD_KAFKA_RESP_ERR_INVALID_RECORD)
        return error_set(
            err, ERROR_FATAL,
            "the brokers have refused a record for the topic %s as invalid. A compacted "
            "topic does that to a record without a key, such as one of a table that has "
            "none. Set the topic's cleanup.policy to delete, or see the broker's log "
            "for another cause; the job resumes from before that record",
            topic);
    if (code == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP)
        return error_set(
            err, ERROR_FATAL,
            "the topic %s has refused a record's timestamp, which is too far from the "
            "brokers' time. Check the clock and any sink.debezium.outbox.timestamp, or "
            "raise the topic's message.timestamp.after.max.ms; the job resumes from "
            "before that record",
            topic);
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        return kafka_acl_missing("Write", "topic", topic, err);
    if (code == RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE ||
        code == RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT)
        return error_set(err, ERROR_SETUP,
                         "the brokers do not take the form of a batch for the topic %s (%s). Set "
                         "compression.type in sink.properties to none, or to a codec that they "
                         "take; the job resumes from before that batch",
                         topic, rd_kafka_err2str(code));
    bool is_final = code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ||
                    code == RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED ||
                    code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE ||
                    code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
    return error_set(err, is_final ? ERROR_FATAL : ERROR_TRANSIENT,
                     "Kafka did not take an event for the topic %s (%s). Check the brokers, the "
                     "topic and its ACLs; the job resumes from before that event",
                     topic, rd_kafka_err2str(code));
}

enum { NOTED_TOPICS = 8 };

void kafka_client_note_topic(struct kafka_client *client, const char *name)
{
    if (client->transaction_topics.count < NOTED_TOPICS)
        strings_include(&client->transaction_topics, name);
}

bool kafka_explain_denial(const struct kafka_client *client, rd_kafka_resp_err_t code,
                          struct error *err)
{
    const struct strings *topics = &client->transaction_topics;
    if (code == RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED)
        return !kafka_acl_missing("Write", "transactional id", client->transactional_id, err);
    if (code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED)
        return !kafka_acl_missing("Write", "job's topics,",
                                  "or before Kafka 2.8 IdempotentWrite on the cluster", err);
    if (code != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED || !topics->count)
        return false;
    /* librdkafka does not say which topic the coordinator has refused. */
    if (topics->count == NOTED_TOPICS)
        return !kafka_acl_missing("Write", "topic", "of one of the job's tables", err);
    char *names = strings_join(topics, " or ");
    kafka_acl_missing("Write", "topic", names, err);
    free(names);
    return true;
}

static void set_away(struct kafka_client *client, bool is_away)
{
    if (client->is_away && *client->is_away != is_away)
        *client->is_away = is_away;
}

static void on_delivery(rd_kafka_t *producer, const rd_kafka_message_t *message, void *opaque)
{
    (void)producer;
    struct kafka_client *client = opaque;
    if (!message->err)
        set_away(client, false);
    /* Prefer a permanent error: a refused message fails the rest of its transaction, and may be
     * reported after them. */
    if (!message->err || (client->has_lost && client->loss.kind != ERROR_TRANSIENT))
        return;
    client->has_lost = true;
    kafka_explain(message->err, rd_kafka_topic_name(message->rkt), message->len, &client->loss);
}

/* The library recovers from most of these by itself, and repeats them many times a second. */
static void on_error(rd_kafka_t *producer, int code, const char *reason, void *opaque)
{
    enum { LOG_INTERVAL_MS = 30000 };
    struct kafka_client *client = opaque;
    oauth_note_error(producer, code, reason);
    if (code == RD_KAFKA_RESP_ERR__FATAL) {
        if (!kafka_explain_denial(client, rd_kafka_fatal_error(producer, NULL, 0), &client->loss) &&
            !client->has_lost)
            error_set(&client->loss, ERROR_TRANSIENT, "the Kafka producer has failed: %s", reason);
        client->has_lost = true;
    }
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
        return set_away(client, true);
    bool is_refusal = kafka_is_refusal(code, reason);
    if (is_refusal || !client->refusal)
        snprintf(client->last_error, sizeof client->last_error, "%s", reason);
    if (is_refusal)
        client->refusal = code;
    if (client->identity[0] && clock_wall_ms() - client->error_logged_ms > LOG_INTERVAL_MS) {
        client->error_logged_ms = clock_wall_ms();
        log_warning("Kafka: %s", reason);
    }
}

static void on_log(const rd_kafka_t *producer, int level, const char *facility, const char *text)
{
    enum { SYSLOG_WARNING = 4 };
    (void)producer;
    /* FAIL lines also reach on_error. GETPID lines are the usual wait for the previous owner's
     * transaction to abort. */
    if (!text_equal(facility, "FAIL") && !text_equal(facility, "GETPID"))
        log_line(level <= SYSLOG_WARNING ? LOG_WARNING : LOG_INFO, "Kafka: %s", text);
}

struct property {
    char value[32];
};

static struct property get_property(const rd_kafka_conf_t *conf, const char *name)
{
    struct property property = {{0}};
    rd_kafka_conf_get(conf, name, property.value, &(size_t){sizeof property.value});
    return property;
}

static bool property_is(const rd_kafka_conf_t *conf, const char *name, const char *value)
{
    return text_equal(get_property(conf, name).value, value);
}

static bool configure(rd_kafka_conf_t *conf, const struct kafka_client *client, struct error *err)
{
    /* A transactional producer can linger for free: no reader sees a message before the commit, and
     * the commit flushes. */
    bool ok = (!client->state_name || kafka_set_property(conf, "linger.ms", "100", err)) &&
              kafka_apply_settings(conf, &client->job->sink, err) &&
              (!client->state_name ||
               kafka_set_property(conf, "transactional.id", client->transactional_id, err));
    if (ok && property_is(conf, "acks", "0"))
        return error_set(err, ERROR_SETUP,
                         "sink.properties: with acks=0 nothing tells that an event has arrived, so "
                         "no progress could be saved. Use all");
    if (ok && property_is(conf, "partitioner", "random"))
        return error_set(err, ERROR_SETUP,
                         "sink.properties: the random partitioner would put one row's changes out "
                         "of order. Use one that goes by the key");
    if (ok && property_is(conf, "queuing.strategy", "lifo"))
        return error_set(
            err, ERROR_SETUP,
            "sink.properties: queuing.strategy=lifo would put changes out of order. Leave it out");
    if (ok && client->state_name &&
        (property_is(conf, "acks", "1") || !property_is(conf, "enable.idempotence", "true")))
        return error_set(
            err, ERROR_SETUP,
            "sink.properties: exactly-once delivery needs acks=all and enable.idempotence=true. "
            "Leave those out, or set sink.delivery to at-least-once");
    if (ok && property_is(conf, "acks", "1"))
        log_warning("sink.properties: with acks=1, events are lost if a partition's leader fails");
    /* Without idempotence, a retry could overtake a later request. */
    return ok && (property_is(conf, "enable.idempotence", "true") ||
                  kafka_set_property(conf, "max.in.flight", "1", err));
}

static void explain_unreachable(const struct kafka_client *client, rd_kafka_resp_err_t code,
                                struct error *err)
{
    const char *brokers = client->job->sink.target;
    const char *reason = client->last_error[0] ? client->last_error : rd_kafka_err2str(code);
    struct property mechanism = get_property(rd_kafka_conf(client->producer), "sasl.mechanisms");
    struct password_command *command = oauth_command(&client->job->sink);
    if (client->refusal == RD_KAFKA_RESP_ERR__AUTHENTICATION && command)
        error_set(
            err, password_command_refusal_kind(command),
            "cannot log in to Kafka at %s: %s. Check that sink.passwordCommand prints a token "
            "for this cluster and nothing else",
            brokers, reason);
    else if (client->refusal == RD_KAFKA_RESP_ERR__AUTHENTICATION &&
             kafka_scram_is_outdated(rd_kafka_version(), mechanism.value))
        error_set(
            err, ERROR_SETUP,
            "cannot log in to Kafka at %s. This tailrace runs with librdkafka %s, and Kafka 4 "
            "refuses every SCRAM login from one before 2.6.1, even with the right password. "
            "Use a newer librdkafka, such as Debian 13's, or another sasl.mechanism. If the "
            "brokers are older, check the user and the password. They said: %s",
            brokers, rd_kafka_version_str(), reason);
    else
        error_set(err, client->refusal ? ERROR_SETUP : ERROR_TRANSIENT,
                  "cannot reach Kafka at %s: %s. Check the brokers in sink.url, and the security "
                  "settings in sink.properties",
                  brokers, reason);
}

const rd_kafka_metadata_t *kafka_client_metadata(struct kafka_client *client, struct error *err)
{
    int64_t deadline_ms = clock_steady_ms() + KAFKA_REQUEST_TIMEOUT_MS;
    rd_kafka_resp_err_t code;
    client->refusal = RD_KAFKA_RESP_ERR_NO_ERROR; /* An earlier one says nothing about now. */
    /* The first tries are short, so that a refusal or a stop is noticed soon. */
    for (int try_ms = 500;; try_ms += 500) {
        const rd_kafka_metadata_t *metadata;
        if (!(code = rd_kafka_metadata(client->producer, true, NULL, &metadata, try_ms)))
            return metadata;
        if (!kafka_client_poll(client, 10, err) || !cancel_check(client->cancel, err))
            return NULL;
        if (client->refusal || clock_steady_ms() > deadline_ms)
            break;
    }
    explain_unreachable(client, code, err);
    return NULL;
}

rd_kafka_resp_err_t kafka_client_topic_error(struct kafka_client *client, const char *name,
                                             int wait_ms)
{
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_NO_ERROR;
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client->producer, name, NULL);
    if (!topic)
        return code;
    const rd_kafka_metadata_t *metadata;
    if (!rd_kafka_metadata(client->producer, false, topic, &metadata, wait_ms)) {
        if (metadata->topic_cnt == 1)
            code = metadata->topics[0].err;
        rd_kafka_metadata_destroy(metadata);
    }
    rd_kafka_topic_destroy(topic);
    return code;
}

rd_kafka_event_t *kafka_await_reply(const struct kafka_client *client, rd_kafka_queue_t *replies,
                                    struct error *err)
{
    enum { STEP_MS = 100 };
    rd_kafka_event_t *reply;
    /* A request that times out gets a reply too. */
    while (!(reply = rd_kafka_queue_poll(replies, STEP_MS)) && cancel_check(client->cancel, err))
        continue;
    rd_kafka_queue_destroy(replies);
    return reply;
}

/* The identity is the cluster's id, so that the list of brokers may change. */
static bool identify(struct kafka_client *client, struct error *err)
{
    const rd_kafka_metadata_t *metadata = kafka_client_metadata(client, err);
    if (!metadata)
        return false;
    rd_kafka_metadata_destroy(metadata);
    if (oauth_command(&client->job->sink))
        password_command_note_accepted(oauth_command(&client->job->sink));
    char *id = rd_kafka_clusterid(client->producer, KAFKA_REQUEST_TIMEOUT_MS);
    snprintf(client->identity, sizeof client->identity, "Kafka cluster %s",
             id ? id : client->job->sink.target);
    rd_kafka_mem_free(client->producer, id);
    return true;
}

/* The name lies outside the job's topic prefix, where a consumer's pattern would take it for a
 * table's topic. */
static char *name_state(const struct job *job, const char *suffix)
{
    char *wanted = string_printf("_tailrace_state.%s%s", job->name, suffix);
    char *name = topic_safe_name(wanted);
    free(wanted);
    return name;
}

/* The producer would get the token by itself, but could then only report that no broker answers. */
static bool await_token(const struct kafka_client *client, struct error *err)
{
    struct password_command *command = oauth_command(&client->job->sink);
    struct secret token = {0};
    bool ok = !command || password_command_get(command, client->cancel, &token, err);
    free(token.text);
    return ok;
}

bool kafka_client_open(struct kafka_client *client, const struct kafka_client_options *options,
                       struct error *err)
{
    *client = (struct kafka_client){
        .job = options->job,
        .cancel = options->cancel,
        .is_away = options->is_away,
        .state_name = options->is_transactional ? name_state(options->job, "") : NULL,
        /* With the job's own transactional id, a trial would fence the running job. */
        .transactional_id = name_state(options->job, options->is_trial ? ".check" : "")};
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_opaque(conf, client);
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    rd_kafka_conf_set_error_cb(conf, on_error);
    rd_kafka_conf_set_log_cb(conf, on_log);
    if (configure(conf, client, err) && await_token(client, err))
        client->producer = kafka_new(RD_KAFKA_PRODUCER, conf, &client->job->sink, err);
    if (!client->producer) {
        rd_kafka_conf_destroy(conf);
        return false;
    }
    const rd_kafka_conf_t *in_force = rd_kafka_conf(client->producer);
    client->queue_bytes =
        1024 * strtoull(get_property(in_force, "queue.buffering.max.kbytes").value, NULL, 10);
    client->transaction_timeout_ms =
        strtoll(get_property(in_force, "transaction.timeout.ms").value, NULL, 10);
    client->batch_bytes = strtoull(get_property(in_force, "batch.size").value, NULL, 10);
    client->message_bytes = strtoull(get_property(in_force, "message.max.bytes").value, NULL, 10);
    snprintf(client->partitioner, sizeof client->partitioner, "%s",
             get_property(in_force, "partitioner").value);
    return identify(client, err);
}

void kafka_client_look_for_brokers(struct kafka_client *client)
{
    enum { LOOK_MS = 200 };
    const rd_kafka_metadata_t *metadata;
    if (!client->is_away || !*client->is_away ||
        rd_kafka_metadata(client->producer, false, NULL, &metadata, LOOK_MS))
        return;
    rd_kafka_metadata_destroy(metadata);
    set_away(client, false);
}

bool kafka_client_wait(struct kafka_client *client, int64_t *since_ms, struct error *err)
{
    enum { SILENCE_MS = 4000, USUAL_WAIT_MS = 15 };
    /* A longer wait may be for messages that fill no batch, and are only lingering. */
    bool flushes = clock_steady_ms() - *since_ms > USUAL_WAIT_MS;
    if (flushes)
        rd_kafka_flush(client->producer, 1);
    if (!kafka_client_poll(client, flushes ? 0 : 1, err))
        return false;
    if (!client->state_name || clock_steady_ms() - *since_ms < SILENCE_MS)
        return true;
    const rd_kafka_metadata_t *metadata;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(client->producer, false, NULL, &metadata, SILENCE_MS);
    if (code)
        return error_set(err, ERROR_TRANSIENT,
                         "Kafka at %s does not answer (%s). Check the brokers",
                         client->job->sink.target, rd_kafka_err2str(code));
    rd_kafka_metadata_destroy(metadata);
    *since_ms = clock_steady_ms();
    return true;
}

static rd_kafka_resp_err_t enqueue(struct kafka_client *client, const struct message *message)
{
    enum { USUAL_HEADERS = 6 };
    if (!message->headers_length && !message->time_ms)
        return rd_kafka_produce(message->topic, message->partition, RD_KAFKA_MSG_F_COPY,
                                (void *)message->value, message->length, message->key,
                                message->key_length, NULL)
                   ? rd_kafka_last_error()
                   : RD_KAFKA_RESP_ERR_NO_ERROR;
    rd_kafka_headers_t *headers = rd_kafka_headers_new(USUAL_HEADERS);
    for (const char *name = message->headers; name < message->headers + message->headers_length;) {
        uint32_t length;
        const char *value = name + strlen(name) + 1 + sizeof length;
        memcpy(&length, value - sizeof length, sizeof length);
        bool is_null = !length;
        length = length == UINT32_MAX ? 0 : length;
        rd_kafka_header_add(headers, name, -1, is_null ? NULL : value, length);
        name = value + length;
    }
    rd_kafka_resp_err_t code = rd_kafka_producev(
        client->producer, RD_KAFKA_VTYPE_RKT, message->topic, RD_KAFKA_VTYPE_PARTITION,
        message->partition, RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_KEY,
        message->key, message->key_length, RD_KAFKA_VTYPE_VALUE, message->value, message->length,
        RD_KAFKA_VTYPE_TIMESTAMP, message->time_ms, RD_KAFKA_VTYPE_HEADERS, headers,
        RD_KAFKA_VTYPE_END);
    if (code) /* or else the message has taken them over */
        rd_kafka_headers_destroy(headers);
    return code;
}

bool kafka_client_produce(struct kafka_client *client, const struct message *message,
                          struct error *err)
{
    int64_t since_ms = 0;
    for (rd_kafka_resp_err_t code; (code = enqueue(client, message));) {
        const char *topic = rd_kafka_topic_name(message->topic);
        if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) /* an earlier failure may be the cause */
            return kafka_client_poll(client, 100, err) &&
                   kafka_explain(code, topic, message->length, err);
        if (message->length > client->queue_bytes)
            return error_set(err, ERROR_FATAL,
                             "an event of %zu bytes for the topic %s is larger than the producer's "
                             "queue. Raise queue.buffering.max.kbytes in sink.properties",
                             message->length, topic);
        since_ms = since_ms ? since_ms : clock_steady_ms();
        if (!kafka_client_wait(client, &since_ms, err))
            return false;
    }
    return true;
}

bool kafka_client_drain(struct kafka_client *client, struct error *err)
{
    enum { STEP_MS = 100 };
    int64_t since_ms = clock_steady_ms();
    while (rd_kafka_flush(client->producer, STEP_MS) != RD_KAFKA_RESP_ERR_NO_ERROR)
        if (!kafka_client_wait(client, &since_ms, err))
            return false;
    return kafka_client_poll(client, 0, err);
}

/* librdkafka has one request in flight for each partition, and its thread spins while any message
 * behind that is older than linger.ms. So a longer queue would only cost memory and a core. */
bool kafka_client_throttle(struct kafka_client *client, const struct load *load, struct error *err)
{
    enum { BATCHES = 4, LEAST_MESSAGES = 8 };
    uint64_t mean_bytes = load->bytes / (load->messages + 1) + 1;
    uint64_t most = LEAST_MESSAGES + load->partitions * BATCHES * client->batch_bytes / mean_bytes;
    int64_t since_ms = clock_steady_ms();
    bool ok = kafka_client_poll(client, 0, err);
    while (ok && (uint64_t)rd_kafka_outq_len(client->producer) > most)
        ok = kafka_client_wait(client, &since_ms, err);
    return ok;
}

void kafka_client_close(struct kafka_client *client)
{
    if (client->producer) {
        rd_kafka_purge(client->producer, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
        rd_kafka_poll(client->producer, 0);
        kafka_destroy(client->producer);
    }
    free(client->state_name);
    free(client->transactional_id);
    strings_free(&client->transaction_topics);
}

/* When the coordinator refuses a transaction, its messages are only reported as purged. The library
 * gives the cause in answer to the next call, and one to begin can do nothing else while a
 * transaction is open. */
static void look_for_denial(struct kafka_client *client)
{
    rd_kafka_error_t *error = rd_kafka_begin_transaction(client->producer);
    kafka_explain_denial(client, rd_kafka_error_code(error), &client->loss);
    rd_kafka_error_destroy(error);
}

bool kafka_client_poll(struct kafka_client *client, int timeout_ms, struct error *err)
{
    rd_kafka_poll(client->producer, timeout_ms);
    if (client->has_lost && client->loss.kind == ERROR_TRANSIENT && client->in_transaction)
        look_for_denial(client);
    if (client->has_lost)
        *err = client->loss;
    return !client->has_lost;
}
