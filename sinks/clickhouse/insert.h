/* insert.h: the rows that wait for the next commit. A table gets one INSERT for them, even if many
 * source tables are merged there, unless those differ in their columns. */
#pragma once

#include "sinks/clickhouse/binding.h"

/* Adds the changes from *next on for as long as they are of that binding's definition. After a
 * dirty error, *next is the change at fault, and nothing of it has been added. */
bool ch_inserts_add(struct ch_sink *ch, struct ch_binding *binding, const struct change **next,
                    const struct change *end, uint64_t *bytes, struct error *err);
/* Makes steps of them all. */
void ch_inserts_finish(struct ch_sink *ch);
void ch_inserts_free(struct ch_sink *ch);
