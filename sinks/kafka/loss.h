/* loss.h: notices that a topic has been deleted, even if someone has made it again since.
 *
 * Kafka's topic ids would show that, but librdkafka 2.0 does not report them. So once a topic has a
 * record, the job saves a *probe*: a partition, a time, and an offset such that all earlier records
 * of that partition are older than that time. Retention and compaction remove records but never
 * renumber them, so the probe stays true for as long as the topic lives. In a topic that was made
 * later, either the partition ends before that offset, or a record before it is newer. */
#pragma once

#include "sinks/kafka/offsets.h"

/* At a start: sets `is_lost` for each registered topic that is not in use yet, and that the state
 * records show to have been deleted. The other topics get their saved probes. */
bool loss_find(struct offset_reader *reader, struct topics *topics, const struct map *saved,
               struct error *err);

/* Takes a probe of each topic that wants one and has a record, and puts its state record in
 * `changes`. The brokers must have answered for every message. After a fault the topics still want
 * their probes. */
void loss_take_probes(struct offset_reader *reader, struct topics *topics, struct map *changes);
bool loss_wants_probes(const struct topics *topics);

/* While the job runs: fails with a transient error if a topic in use has been deleted, so that the
 * next attempt finds that. It does not wait long, and succeeds if the brokers do not answer. */
bool loss_check(struct offset_reader *reader, struct topics *topics, struct error *err);
