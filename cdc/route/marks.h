/* marks.h: the last step of routing, which adapts a batch to what its sink declares.
 *
 * Marks (enum change_mark) tell a format where a change stands: at the end of a transaction, at
 * either end of a copy, or in a key change. Filtering may remove the very change that has one. */
#pragma once

#include "cdc/route/routed_batch.h"
#include "common/model/sink.h"

/* Drops the changes that the sink does not want. If the sink reads marks, marks the two halves of
 * each key change, and moves the marks of dropped and dirty changes to the nearest that is
 * written. */
void routed_batch_adapt_to_sink(struct routed_batch *routed, const struct sink *sink);
