/* error_class.h: tells the Kafka errors that waiting can mend from those that it cannot. */
#pragma once

#include <librdkafka/rdkafka.h>
#include <stdbool.h>

/* Whether a request has failed for want of an answer, rather than been refused. */
bool kafka_is_transient(rd_kafka_resp_err_t code);

/* Whether a connection's error proves that TLS or the login is set up wrongly. librdkafka uses the
 * same codes for a connection that is closed midway, as a load balancer does for a broker that is
 * down, so only the reason tells. */
bool kafka_is_refusal(rd_kafka_resp_err_t code, const char *reason);

/* Whether Kafka 4 refuses every login by that version of librdkafka with that SASL mechanism. */
bool kafka_scram_is_outdated(int version, const char *mechanism);
