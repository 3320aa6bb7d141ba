/* keyless.h: keeps records without a key from compacted topics, whose brokers refuse them. */
#pragma once

#include "sinks/kafka/topics.h"

/* For a compacted topic: says why a record of that table, or for NULL of the job's own topic, has
 * no key, and what to do. Returns false. */
bool keyless_refuse(const struct job *job, const struct topic *topic, const struct table *table,
                    struct error *err);
/* Reports each compacted topic that would get such a record. The topics must have been validated.
 */
void keyless_validate(const struct topics *topics, struct table *const *tables, size_t count,
                      struct findings *findings);
