/* membership.h: a worker's place in Kafka's consumer group, which tells who is alive and who leads.
 *
 * All subscribe to the control topic, and the one that is given its partition leads. The protocol
 * is the eager one, since cooperative-sticky can loop for ever in librdkafka 2.0.2. No job hangs on
 * that partition, so a rebalance interrupts none. */
#pragma once

#include "cdc/cluster/control_topic.h"

/* All zeros is closed. It must not move once it is open. */
struct membership {
    struct control_topic *control;
    rd_kafka_t *consumer;
    uint64_t joins; /* each generation that it has been in */
    bool is_member; /* as far as it knows; not during a rebalance */
    rd_kafka_consumer_group_metadata_t
        *leader_generation; /* the generation in which it leads; or NULL */
    rd_kafka_t *publisher;
    rd_kafka_resp_err_t last_error;
};

/* Close it even after a failure. That leaves the group. */
bool membership_open(struct membership *membership, struct control_topic *control, const char *id,
                     int64_t session_s, struct error *err);
void membership_close(struct membership *membership);
/* Call it at least every few seconds. Fails if the brokers will never let it in. */
bool membership_poll(struct membership *membership, struct error *err);

/* For the leader. Ends any transaction of an earlier one, after which the control topic can be read
 * to its end. */
bool membership_begin_leading(struct membership *membership, struct error *err);
/* Takes the note over. The brokers refuse it unless the generation is still the group's. After a
 * failure, take office again. */
bool membership_publish(struct membership *membership, cJSON *message, struct error *err);
