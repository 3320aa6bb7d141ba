#include "sinks/kafka/transaction.h"

#include "common/base/clock.h"

enum { STEP_MS = 1000, INIT_TIMEOUT_MS = 20000 };

#define WITHOUT_TRANSACTIONS "set sink.delivery to at-least-once, which needs no transactions"

static bool is_forbidden(const rd_kafka_error_t *error)
{
    rd_kafka_resp_err_t code = rd_kafka_error_code(error);
    return code == RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT ||
           code == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE;
}

bool kafka_transactions_init(struct kafka_client *client, struct error *err)
{
    int64_t deadline_ms = clock_steady_ms() + INIT_TIMEOUT_MS;
    for (rd_kafka_error_t *error;
         (error = rd_kafka_init_transactions(client->producer, STEP_MS));) {
        bool tries_again = rd_kafka_error_is_retriable(error) && !is_forbidden(error) &&
                           clock_steady_ms() < deadline_ms;
        if (!tries_again && !kafka_explain_denial(client, rd_kafka_error_code(error), err))
            error_set(
                err, is_forbidden(error) ? ERROR_SETUP : ERROR_TRANSIENT,
                "Kafka gives no transaction for the id %s (%s). Check that the brokers are "
                "as many as transaction.state.log.replication.factor; or " WITHOUT_TRANSACTIONS,
                client->transactional_id, rd_kafka_error_string(error));
        rd_kafka_error_destroy(error);
        if (!tries_again || !cancel_check(client->cancel, err))
            return false;
    }
    return true;
}

/* Reports and destroys the library's error, and returns false. If a message has failed, that is
 * reported instead, because it says more. */
static bool fail(struct kafka_client *client, rd_kafka_error_t *error, struct error *err)
{
    if (kafka_client_poll(client, 0, err) &&
        !kafka_explain_denial(client, rd_kafka_error_code(error), err))
        error_set(err, is_forbidden(error) ? ERROR_SETUP : ERROR_TRANSIENT,
                  "a Kafka transaction has failed (%s). Check the brokers",
                  rd_kafka_error_string(error));
    rd_kafka_error_destroy(error);
    return false;
}

bool kafka_transaction_begin(struct kafka_client *client, const char *topic, struct error *err)
{
    kafka_client_note_topic(client, topic);
    if (client->in_transaction)
        return true;
    rd_kafka_error_t *error = rd_kafka_begin_transaction(client->producer);
    client->in_transaction = !error;
    return !error || fail(client, error, err);
}

/* The library's commit flushes too, but looks only every 10 ms whether that is done. */
static void flush_promptly(struct kafka_client *client)
{
    enum { MOST_MS = 50 };
    for (int waited_ms = 0; waited_ms < MOST_MS && rd_kafka_flush(client->producer, 1);)
        waited_ms++;
}

static bool end(struct kafka_client *client, rd_kafka_error_t *(*how)(rd_kafka_t *, int),
                struct error *err)
{
    int64_t since_ms = clock_steady_ms();
    for (rd_kafka_error_t *error; (error = how(client->producer, STEP_MS));) {
        if (!rd_kafka_error_is_retriable(error))
            return fail(client, error, err);
        rd_kafka_error_destroy(error);
        if (!kafka_client_wait(client, &since_ms, err))
            return false;
    }
    client->in_transaction = false;
    strings_free(&client->transaction_topics);
    return true;
}

bool kafka_transaction_commit(struct kafka_client *client, struct error *err)
{
    flush_promptly(client);
    return end(client, rd_kafka_commit_transaction, err);
}

bool kafka_transaction_abort(struct kafka_client *client, struct error *err)
{
    return end(client, rd_kafka_abort_transaction, err);
}

bool kafka_transaction_abandon(struct kafka_client *client)
{
    rd_kafka_error_t *error =
        client->in_transaction ? rd_kafka_abort_transaction(client->producer, STEP_MS) : NULL;
    bool ok = !error;
    rd_kafka_error_destroy(error);
    return ok;
}
