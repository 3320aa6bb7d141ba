/* changes.h: adds each change to the next commit. It first binds the change's definition to a
 * table, which it creates or alters as needed. */
#pragma once

#include "sinks/clickhouse/clickhouse_sink.h"

bool ch_before_write(struct ch_sink *ch, const struct batch *batch, bool *needs_checkpoint,
                     struct error *err);
bool ch_write(struct ch_sink *ch, const struct batch *batch, struct write_result *result,
              struct error *err);
void ch_forget_unaligned(struct ch_sink *ch);
