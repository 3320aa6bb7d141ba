/* marks.h: the last step of routing, for a sink that is particular about its changes. */
#pragma once

#include "cdc/route/routed_batch.h"
#include "common/model/sink.h"

/* Filters what the sink does not want. If it reads marks, pairs the halves of updates, and moves
 * the marks of changes that it will not see to the nearest that it will. */
void routed_batch_adapt_to_sink(struct routed_batch *routed, const struct sink *sink);
