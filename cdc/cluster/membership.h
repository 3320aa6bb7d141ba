/* membership.h: a worker's place in Kafka's consumer group, which tells who is alive and who leads.
 *
 * Every worker subscribes to the control topic, and the one that is given its only partition leads.
 * The rebalance protocol is the eager one, since cooperative-sticky can loop for ever in librdkafka
 * 2.0.2. No job depends on that partition, so a rebalance interrupts none. */
#pragma once

#include "cdc/cluster/control_topic.h"

/* All zeros is closed. It must not move once it is open. */
struct membership {
    struct control_topic *control;
    rd_kafka_t *consumer;
    uint64_t joins;                                        /* how many generations it has joined */
    bool is_member;                                        /* false during a rebalance */
    rd_kafka_consumer_group_metadata_t *leader_generation; /* NULL unless it leads */
    rd_kafka_t *publisher;
    rd_kafka_resp_err_t last_error;
};

/* Close it even after a failure. Closing leaves the group. */
bool membership_open(struct membership *membership, struct control_topic *control, const char *id,
                     int64_t session_s, struct error *err);
void membership_close(struct membership *membership);
/* Call it at least every few seconds. Fails if the brokers will never let it in. */
bool membership_poll(struct membership *membership, struct error *err);

/* Opens the leader's producer. That aborts any transaction of an earlier leader, after which the
 * control topic can be read to its end. */
bool membership_begin_leading(struct membership *membership, struct error *err);
/* Takes the message over, and posts it in a transaction that the brokers refuse unless this worker
 * still leads. After a failure, call membership_begin_leading again. */
bool membership_publish(struct membership *membership, cJSON *message, struct error *err);
