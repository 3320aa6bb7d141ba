/* topic_config.h: asks the brokers for topics' settings, which they may not let the user see. */
#pragma once

#include "sinks/kafka/topics.h"

/* Finds out, once for each topic of events, how large a batch may be and whether it is compacted.
 * One record that a broker refuses would abort the whole transaction. */
bool topic_config_learn(struct topics *topics, struct error *err);
/* Fails if the brokers say that the topic of the job's state deletes old records. */
bool topic_config_check_state(struct kafka_client *client, struct error *err);
