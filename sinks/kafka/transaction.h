/* transaction.h: a producer's transactions. After a failure, the producer can only be closed. */
#pragma once

#include "common/kafka/client.h"

/* Fences whichever producer last had this job's id, and ends its open transaction. */
bool kafka_transactions_init(struct kafka_client *client, struct error *err);
/* Comes before a write to the topic, and begins a transaction unless one is open. */
bool kafka_transaction_begin(struct kafka_client *client, const char *topic, struct error *err);
/* After a failure, the transaction may or may not have committed. */
bool kafka_transaction_commit(struct kafka_client *client, struct error *err);
/* The producer can go on after this, if all its messages had been delivered. */
bool kafka_transaction_abort(struct kafka_client *client, struct error *err);
/* Tries briefly to abort, so that readers need not wait for the transaction to time out. False if
 * one is open and the brokers have not confirmed its end. */
bool kafka_transaction_abandon(struct kafka_client *client);
